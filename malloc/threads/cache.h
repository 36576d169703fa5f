/* A thread's caches of free blocks: filling, emptying and sizing them. Only the heap's own thread
 * may call these. */
#pragma once

#include "malloc/threads/heap.h"

/* Returns false when the cache is full. */
ALWAYS_INLINE bool cache_try_push(struct heap *heap, size_t cache, void *block)
{
    void **top = heap->tops[cache];
    if (UNLIKELY(top == heap->limits[cache]))
        return false;
    *top = block;
    /* A survey or a fork may catch this thread between the two stores. */
    atomic_signal_fence(memory_order_release);
    heap->tops[cache] = top + 1;
    KEEP_REACHABLE(block);
    return true;
}

/* Returns NULL when the cache is empty. */
ALWAYS_INLINE void *cache_try_pop(struct heap *heap, size_t bin)
{
    void **top = heap->tops[bin];
    void *block = top[-1];
    if (LIKELY(block))
        heap->tops[bin] = top - 1;
    return block;
}

/* Takes a block when the cache is empty. NULL when out of memory. */
void *cache_refill(struct heap *heap, size_t bin);
/* Frees a block when the cache is full. */
void cache_overflow(struct heap *heap, size_t bin, void *block);

/* Sends a block home when its outbox is full, or all of them hold too much. */
void cache_outbox_overflow(struct heap *heap, size_t outbox, void *block);

enum { OUTBOX_MAX_BYTES = 256 * 1024 };

/* Frees a block of another heap. It is not reused here, since it may share a cache line with blocks
 * that the other thread is writing. */
ALWAYS_INLINE void cache_send_home(struct heap *heap, page_key key, size_t block_bytes, void *block)
{
    size_t outbox = BIN_COUNT + page_key_heap(key) % OUTBOX_COUNT;
    heap->outbox_bytes += block_bytes;
    if (UNLIKELY(heap->outbox_bytes > OUTBOX_MAX_BYTES) || !cache_try_push(heap, outbox, block))
        cache_outbox_overflow(heap, outbox, block);
}

/* Returns every cached block to its page, and every spare to the page heap. */
void cache_flush_all(struct heap *heap);

/* The same, but may leave a few blocks for occasional samples: without them, each sample of a short
 * thread would start a page and end it. */
void cache_flush_for_next_thread(struct heap *heap);

/* Call now and then: flushes, and shrinks the caches that have not needed their size. */
void cache_tidy(struct heap *heap);

/* Safe from any thread, if stale. */
size_t cache_bytes(const struct heap *heap);

/* From the common heap. */
void *uncached_take(size_t bin);
void uncached_give(void *block);
