/* A thread's caches of free blocks: filling, emptying and sizing them. Only the heap's own thread
 * may call these, and all but the inline ones need its gate. */
#pragma once

#include "malloc/threads/heap.h"

/* Returns false when the cache is full, or has this very block on top. */
ALWAYS_INLINE bool cache_try_push(struct heap *heap, size_t cache, void *block)
{
    void **top = heap->tops[cache];
    if (UNLIKELY(top == heap->limits[cache]) ||
        (UNLIKELY(heap->hints[cache] == block) && top[-1] == block))
        return false;
    *top = heap->hints[cache] = block;
    /* A survey or a fork may catch this thread between the two stores. */
    atomic_signal_fence(memory_order_release);
    heap->tops[cache] = top + 1;
    KEEP_REACHABLE(block);
    return true;
}

/* Returns NULL when the cache is empty, has been swept, or has one of these stops. */
ALWAYS_INLINE void *cache_try_pop_unless(struct heap *heap, size_t bin, unsigned stops)
{
    void **top = heap->tops[bin];
    void *block = top[-1], *hint = heap->hints[bin];
    if (UNLIKELY(!block))
        return NULL;
    heap->tops[bin] = top - 1;
    /* With the barrier of a sweep, this orders the store before the load. */
    atomic_signal_fence(memory_order_seq_cst);
    if (UNLIKELY(heap_is_stopped(heap, STOP_SWEPT | stops))) {
        heap->tops[bin] = top;
        return NULL;
    }
    heap->hints[bin] = top[-2];
    block = PREDICTED(block, hint);
    if (!block)
        __builtin_unreachable();
    return block;
}

ALWAYS_INLINE void *cache_try_pop(struct heap *heap, size_t bin)
{
    return cache_try_pop_unless(heap, bin, 0);
}

static inline size_t cache_outbox(page_key key)
{
    return BIN_COUNT + page_key_arena(key) % OUTBOX_COUNT;
}

/* Frees a block of another arena, unless its outbox is full or all of them hold too much. It is not
 * reused here, since it may share a cache line with blocks that another thread is writing. */
ALWAYS_INLINE bool cache_try_send_home(struct heap *heap, page_key key, size_t block_bytes,
                                       void *block)
{
    size_t bytes = heap->outbox_bytes + block_bytes;
    if (UNLIKELY(bytes > heap->outbox_limit_bytes) ||
        !cache_try_push(heap, cache_outbox(key), block))
        return false;
    heap->outbox_bytes = bytes;
    return true;
}

/* These three follow a failure of those. NULL when out of memory. */
void *cache_refill(struct heap *heap, size_t bin);
void cache_overflow(struct heap *heap, size_t bin, void *block);
void cache_outbox_overflow(struct heap *heap, page_key key, void *block);

/* Returns every cached block to its page. */
void cache_flush_all(struct heap *heap);

/* The same, but may leave a few blocks for occasional samples: without them, each sample of a short
 * thread would start a page and end it. */
void cache_flush_for_next_thread(struct heap *heap);

/* Call now and then: flushes, and shrinks the caches that have not needed their size. */
void cache_tidy(struct heap *heap);

/* Safe from any thread, if stale. */
size_t cache_bytes(const struct heap *heap);

void *uncached_take(struct arena *arena, size_t bin, bool *is_zero);
void uncached_give(void *block);
