/* hprof's own signal: the one that glibc keeps for pthread_cancel. Through glibc a program cannot
 * block, handle, ignore or wait for it, so it needs almost no wrappers. What glibc itself sends
 * still reaches glibc. Safe from any thread and in signal handlers. */
#pragma once

#include "base/arch/signal_return.h"

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

enum { RESERVED_SIGNAL = 32 };

/* Runs only where thread_pointer_is_libcs, with every signal blocked and errno kept, maybe on a
 * tiny stack: use side_stack_run. Returns whether the signal was meant for it. Tell by si_code and
 * si_value: SI_TKILL is glibc's, so send with rt_tgsigqueueinfo or sigqueue, SI_QUEUE and a value
 * of your own. */
typedef bool reserved_signal_listener(const siginfo_t *info, ucontext_t *context);

/* Installs the handler, for good. A listener that is there already is not added again.
 * False when the kernel refuses, or there are too many listeners. */
bool reserved_signal_listen(reserved_signal_listener *listener);
/* The one step that follows the listeners, under the same rules. */
void reserved_signal_end_with(void (*step)(ucontext_t *context));

/* Stands in for the program's own rt_sigaction on the signal, so that our handler stays. False if
 * that is not installed. */
bool reserved_signal_intercept_action(const struct kernel_sigaction *action,
                                      struct kernel_sigaction *old);

/* The other signals that will arrive when the handler of this context returns. */
uint64_t reserved_signal_others_due(const ucontext_t *context);

/* Whether glibc has begun to use the signal, to cancel a thread. */
bool reserved_signal_serves_glibc(void);

/* Takes the signal back after glibc's first pthread_cancel has installed its own handler. */
void reserved_signal_reinstall(void);

/* Ignores the signal if the program's own filters would kill for the return from its handler. The
 * kernel must not have the filter yet that forbids setting the action. */
void reserved_signal_ignore_if_fatal(void);

/* From now on the handler runs on the interrupted stack, not on a thread's signal stack. */
void reserved_signal_avoid_signal_stacks(void);

/* An exec takes the handler away, and the signal would then kill. So it is ignored meanwhile, which
 * the new program inherits. `owns_memory` is false in the child of a vfork. */
void reserved_signal_before_exec(bool owns_memory);
/* Only in a process that owns its memory. */
void reserved_signal_after_failed_exec(void);
void reserved_signal_after_fork_in_child(void);
