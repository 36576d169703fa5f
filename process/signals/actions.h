/* The one table of the program's signal actions. The kernel's action is derived from the program's,
 * which is what the program reads back:
 * - In place of the default action there may be a hidden handler of hprof's. It returns when the
 *   program sets the default again, or SA_RESETHAND does.
 * - A handler of SIGABRT is followed by the hidden one if it returns to abort.
 * - While the program has no signal stack, SA_ONSTACK is held back. It would do nothing without
 *   hprof, and here it would take the handler to the hidden stack of stacks.h.
 * - Where it has one, a handler that got the flag only afterwards is moved: see delivery.h.
 * - While it has a small one, SA_ONSTACK handlers block the reserved signal. The kernel's frame
 *   takes over 3 KiB with AVX-512, and a sample would put a second one on a stack sized for one.
 * Safe from any thread and in signal handlers. For a signal that the program can never take or
 * block, see base/os/reserved_signal.h. */
#pragma once

#include "base/arch/signal_return.h"

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* Runs with every signal blocked, maybe on a tiny stack: use side_stack_run, and keep errno. */
typedef void hidden_handler(int number, siginfo_t *info, void *context);

/* Returns whether the handler is in force now: false if the program handles or ignores the signal,
 * or if the signal can have no hidden handler. */
bool actions_add_hidden(int number, hidden_handler *handler);
/* This handler runs under any thread pointer (see thread_pointer.h). Other hidden handlers' signals
 * are dropped where that is not libc's. */
void actions_add_fatal(const int *numbers, size_t count, hidden_handler *handler);
void actions_remove_hidden(int number);
bool actions_has_hidden(int number);
bool actions_fatal_is_in_force(int number);
/* The signals whose handlers may have run on a signal stack so far. */
uint64_t actions_handled_on_signal_stack(void);

/* Call before the first sample or hidden stack. Until then SA_ONSTACK changes nothing here. */
void actions_expect_samples(void);

/* All calls of libc's sigaltstack are seen, from the start. Otherwise nothing is held back. */
void actions_rely_on_wrappers(void);
/* For the program's call of sigaltstack. */
void actions_before_signal_stack(const stack_t *stack, const void *caller);
/* It unblocks signals by hand. If it has left a handler by longjmp, that one's is among them. */
void actions_before_unblocking(const sigset_t *unblocked);

/* Around the program's own calls. Any earlier action that it is about to see is hidden first. */
void actions_before_setting(int number, const struct sigaction *action);
void actions_after_setting(int number);
void actions_hide(int number, struct kernel_sigaction *old);

/* In the child of a fork, before anything else here. */
void actions_after_fork_in_child(void);
