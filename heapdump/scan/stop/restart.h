/* Stopping a thread makes some system calls fail with EINTR, such as epoll_wait, and a handler does
 * so to most timed waits. This finds out what the call was, so that it can be made again.
 * Safe in signal handlers, given a side stack's room. */
#pragma once

#include "base/arch/system_call.h"

/* Each takes a call as the thread's registers show it, and fills in what the result overwrote. They
 * return false if that is not certain, or the call must not be repeated. `seen` is what /proc
 * showed shortly before the stop; the thread may have gone on to another call since. */
bool restart_complete_signalled(struct system_call *call, const ucontext_t *context,
                                const struct system_call *seen);
bool restart_complete_traced(struct system_call *call, const struct system_call *seen);

/* Both are for a handler of hprof's signal. The first makes a complete call again on return, unless
 * a signal of the program's is pending: that would have ended it too, and the program may be
 * waiting for just that. So call them last. The second does all of the work, on a side stack of its
 * own. */
void restart_on_return(ucontext_t *context, const struct system_call *call);
void restart_interrupted_call(ucontext_t *context);

/* The same, on the caller's stack, for a signal that comes often, and so may meet an EINTR that was
 * meant for the program. It acts only if no handler can have caused that, or on older kernels for a
 * socket with a timeout, which is then merely delayed. A handler on the signal stack leaves no
 * trace, so the callback gives the signals that may have had one. */
void restart_after_sample(ucontext_t *context, uint64_t (*handled_on_signal_stack)(void));

/* Call before listening for a timer's signal, which may come as a sleep goes on after a stop. */
void restart_expect_timer_signals(void);
