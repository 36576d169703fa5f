/* Handlers of hprof's on signals that the program leaves at their default action. The program
 * still reads the default back. When it sets a handler or ignores the signal, that takes effect;
 * when it sets the default again, or SA_RESETHAND does, hprof's handler returns. Safe from any
 * thread and in signal handlers. For a signal that the program can never take or block, see
 * base/os/reserved_signal.h. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Runs with every signal blocked, maybe on a tiny stack: use side_stack_run, and keep errno. */
typedef void hidden_handler(int number, siginfo_t *info, void *context);

/* Returns whether the handler is in force now: false if the program handles or ignores the signal,
 * or if the signal can have no hidden handler. */
bool hidden_handler_install(int number, hidden_handler *handler);
bool hidden_handler_install_all(const int *numbers, size_t count, hidden_handler *handler);
void hidden_handler_remove(int number);

/* From now on they run on the interrupted stack. */
void hidden_handler_avoid_signal_stacks(void);

/* For a hidden handler: ends the process as the signal's default action would have. */
void signal_die_of(int number);

bool hidden_handler_exists(int number);

/* For the wrappers, after the program has set an action: if it is the default, reinstalls ours.
 * Any earlier action that the program is about to see goes through one of the other two first. */
void hidden_handler_renew(int number);
void hidden_handler_hide_in_action(int number, struct sigaction *old);
sighandler_t hidden_handler_hide(int number, sighandler_t old);

/* In the child of a fork, before anything else here. */
void hidden_handler_after_fork_in_child(void);
