/* Where a moved handler runs, and under which mask. A Go library adds SA_ONSTACK to all handlers as
 * it loads, which does nothing in a thread without a signal stack. A garbage collector's handler
 * relies on that: it scans from its own frame to the top of the thread's stack. So it moves from
 * the hidden stack of stacks.h to the interrupted one. These calls concern the calling thread, and
 * are safe in signal handlers. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

bool delivery_may_move(const ucontext_t *context);

/* The mask that was in force when the signal came. */
uint64_t delivery_mask(int number, const ucontext_t *context);

/* A wait with a mask of its own passes that through here, since a handler's context lacks it. */
const sigset_t *delivery_begin_wait(const sigset_t *mask);
void delivery_end_wait(void);
