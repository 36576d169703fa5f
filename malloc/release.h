/* Freeing: one inline fast path, and one call for everything else. Any thread; keeps errno. */
#pragma once

#include "malloc/threads/cache.h"
#include "malloc/threads/registry.h"

void release_slow(void *block, page_key key);

/* For a block that has been identified, and whose end has been announced. */
void release_quietly(void *block, struct span *span, uint64_t *note);

/* Call when a fork has ended: frees the blocks that had to wait for that. */
void release_deferred(void);

/* About 25 instructions: no lock, atomic operation or call, and the block is not touched. One
 * comparison shows that it is small, plain and from this thread's arena, and finds its cache. */
ALWAYS_INLINE void release(void *block)
{
    struct heap *heap = current_heap;
    page_key key = page_map_quick_key((uintptr_t)block);
    page_key size_class = key - atomic_load_explicit(&heap->fast_key, memory_order_relaxed);
    if (UNLIKELY(size_class >= CLASS_COUNT) || !cache_try_push(heap, size_class, block))
        release_slow(block, key);
}
