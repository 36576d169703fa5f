/* A thread's gate: the lock that it holds for all that goes beyond the fast paths. Nobody else
 * wants it but a sweep, a survey or a fork, so it costs little. Threads without a heap share one.
 *
 * A fork holds every gate from its handlers on, and may then wait for a lock of libc's or of the
 * program's. That lock's holder may be calling malloc, so it must not wait for the fork. */
#pragma once

#include "malloc/locks.h"
#include "malloc/threads/registry.h"
#include "malloc/threads/sweep.h"

/* The number of the fork that holds the gates, or 0. */
extern HIDDEN atomic_uint gate_pending_fork;
/* A thread that this process lacks holds a lock, so the shared gate stays shut for good. */
extern HIDDEN bool gate_is_abandoned;
/* Set when gate_enter gives up, for a caller that sees only a failure. The caller clears it. */
extern HIDDEN __thread bool gate_gave_up;

bool gate_wait(struct heap *heap, bool is_patient);

/* Only work that no fork can be waiting for may be patient. */
ALWAYS_INLINE bool gate_pass(struct heap *own, bool is_patient)
{
    struct heap *heap = own ?: &no_heap;
    if (UNLIKELY(!locks_try(&heap->gate)) && !gate_wait(heap, is_patient))
        return false;
    sweep_note_activity(heap);
    return true;
}

/* `heap` is the caller's, or NULL. False if a fork seems to be waiting for the caller. */
ALWAYS_INLINE bool gate_enter(struct heap *heap)
{
    return gate_pass(heap, false);
}

ALWAYS_INLINE void gate_leave(struct heap *heap)
{
    locks_release(&(heap ?: &no_heap)->gate);
}
