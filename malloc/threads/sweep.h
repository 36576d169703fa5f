/* One budget for the free blocks in all threads' caches, and the sweep that takes caches away from
 * threads that have stopped using them.
 *
 * A thread's fast paths take no lock, and it may have been stopped in the middle of one. So a sweep
 * holds the thread's gate, sets STOP_SWEPT, and makes every CPU pass a memory barrier before it
 * reads the caches' tops. It takes what lies below them, and moves only the bottoms. A push adds a
 * block above that. A pop looks at STOP_SWEPT after it has lowered the top, and puts the block
 * back.
 *
 * The caller is inside its own gate, and holds no other lock. */
#pragma once

#include "malloc/threads/heap.h"

/* A heap is active if it has passed its gate since the last sweep. */
extern HIDDEN atomic_uint sweep_number;

void sweep_settle(struct heap *heap);

/* Needs no gate. */
ALWAYS_INLINE void sweep_note_life(struct heap *heap)
{
    atomic_store_explicit(&heap->active_sweep,
                          atomic_load_explicit(&sweep_number, memory_order_relaxed),
                          memory_order_relaxed);
}

ALWAYS_INLINE void sweep_note_activity(struct heap *heap)
{
    sweep_note_life(heap);
    if (UNLIKELY(heap_is_stopped(heap, STOP_SWEPT)))
        sweep_settle(heap);
}

/* A cache needs a basic size to spread the cost of a batch, and may sweep others for it. Anything
 * more comes out of what is plentiful. */
enum allowance_need { ALLOWANCE_BASIC, ALLOWANCE_EXTRA };

bool sweep_take_allowance(struct heap *heap, size_t bytes, enum allowance_need need);
void sweep_give_allowance(struct heap *heap, size_t bytes);

/* What all caches may hold now. Needs no gate. */
size_t sweep_allowed_bytes(void);

/* These empty the caches of the heaps that have not been active since the last call, or of all.
 * A caller that has entered the gate of `no_heap` has its own heap swept too, even in a signal
 * handler that has interrupted a fast path. */
void sweep_idle_heaps(const struct heap *entered);
void sweep_all_heaps(void);
