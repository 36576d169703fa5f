/* Handlers of hprof's on signals that the program leaves at their default action. The program
 * still reads the default back. When it sets a handler or ignores the signal, that takes effect;
 * when it sets the default again, or SA_RESETHAND does, the claim returns. Safe from any thread and
 * in signal handlers. For a signal that the program can never take or block, see
 * base/os/reserved_signal.h. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Runs with every signal blocked, maybe on a tiny stack: use side_stack_run, and keep errno. */
typedef void signal_claim_handler(int number, siginfo_t *info, void *context);

/* Returns whether the handler is in force now: false if the program handles or ignores the signal,
 * or if the number cannot be claimed. */
bool signal_claim(int number, signal_claim_handler *handler);
bool signal_claim_all(const int *numbers, size_t count, signal_claim_handler *handler);
void signal_release(int number);

/* For a claim's handler: ends the process as the signal's default action would have. */
void signal_die_of(int number);

bool signal_is_claimed(int number);

/* For the guards, after the program has set an action: brings the claim back if it is the default.
 * Any earlier action that the program is about to see goes through one of the other two first. */
void signal_claims_renew(int number);
void signal_claims_hide_in_action(int number, struct sigaction *old);
sighandler_t signal_claims_hide_handler(int number, sighandler_t old);

/* In the child of a fork, before anything else here. */
void signal_claims_after_fork_in_child(void);
