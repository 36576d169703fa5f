/* Where a handler of the program's with SA_ONSTACK runs, and under which mask.
 * - Without hprof the flag does nothing in a thread that has no signal stack, so the handler moves
 *   from the hidden one of stacks.h to the interrupted stack. It may switch contexts, or scan from
 *   its frame to the top of the thread's stack as a garbage collector's does.
 * - On a small signal stack of the program's it blocks the reserved signal, unseen. The kernel's
 *   frame takes over 3 KiB with AVX-512, and a sample would put a second one there.
 * These calls concern the calling thread, and are safe in signal handlers. */
#pragma once

#include "base/os/signals.h"

#include <ucontext.h>

/* `was_flagged`: the handler was set without SA_ONSTACK, which a Go library adds as it loads. */
bool delivery_must_move(const siginfo_t *info, const ucontext_t *context, bool was_flagged);
uint64_t delivery_mask(int number, const struct kernel_sigaction *action,
                       const ucontext_t *context);

/* A wait with a mask of its own passes that through here, since a handler's context lacks it. */
const sigset_t *delivery_begin_wait(const sigset_t *mask);
void delivery_end_wait(void);

/* The program unblocks signals by hand. If it has left a handler by longjmp, that one's is among
 * them. */
void delivery_before_unblocking(const sigset_t *unblocked);
