/* The one table of the program's signal actions. The kernel's action is derived from the program's,
 * which is what the program reads back:
 * - In place of the default action there may be a hidden handler of hprof's.
 * - A handler is entered through a stand-in if it has SA_ONSTACK, for the reasons in delivery.h, or
 *   if SA_RESETHAND would bring the default back where a hidden handler belongs.
 * Safe from any thread and in signal handlers. For a signal that the program can never take or
 * block, see base/os/reserved_signal.h. */
#pragma once

#include "base/arch/signal_return.h"

#include <signal.h>
#include <stdbool.h>

/* Runs with every signal blocked, maybe on a tiny stack: use side_stack_run, and keep errno. */
typedef void hidden_handler(int number, siginfo_t *info, void *context);

/* Returns whether the handler is in force now: false if the program handles or ignores the signal,
 * or if the signal can have no hidden handler. */
bool actions_add_hidden(int number, hidden_handler *handler);
bool actions_add_all_hidden(const int *numbers, size_t count, hidden_handler *handler);
void actions_remove_hidden(int number);
bool actions_has_hidden(int number);

/* Call before the first sample or hidden stack. Until then SA_ONSTACK gets no stand-in. */
void actions_expect_samples(void);
/* The code that is about to install a signal stack. */
void actions_note_stack_owner(const void *address);
/* The program's call filter, which the kernel does not have yet, may rule stand-ins out. */
void actions_before_filter(void);

/* Around the program's own calls. Any earlier action that it is about to see is hidden first. */
void actions_before_setting(int number, const struct sigaction *action);
void actions_after_setting(int number);
void actions_hide(int number, struct kernel_sigaction *old);

/* In the child of a fork, before anything else here. */
void actions_after_fork_in_child(void);
