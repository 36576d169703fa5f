/* Allocating: one inline fast path, and one call for everything else. Any thread. */
#pragma once

#include "malloc/pages/page_heap.h"
#include "malloc/sampling.h"
#include "malloc/threads/cache.h"
#include "malloc/threads/registry.h"

/* No mapping can be bigger, and sums of such sizes cannot overflow. */
#define MAX_REQUEST_BYTES ((size_t)1 << ADDRESS_BITS)

/* The size is small and not 0, the fast paths are open, and the countdown will not run out. */
ALWAYS_INLINE bool allocate_may_be_fast(const struct heap *heap, size_t size)
{
    return LIKELY(size - 1 < atomic_load_explicit(&heap->fast_max_bytes, memory_order_relaxed)) &&
           LIKELY(heap->countdown_bytes - (int64_t)size >= 0);
}

/* A size rounded up to its alignment is in a class of that alignment. */
ALWAYS_INLINE void *allocate_aligned_fast(size_t size, size_t alignment)
{
    struct heap *heap = current_heap;
    if (UNLIKELY(alignment > UNIT_BYTES) || !allocate_may_be_fast(heap, size))
        return NULL;
    int64_t countdown_bytes = heap->countdown_bytes - (int64_t)size;
    void *block = cache_try_pop(heap, size_class_of(align_up(size, alignment)));
    if (LIKELY(block))
        heap->countdown_bytes = countdown_bytes;
    return block;
}

/* About 20 instructions: no lock, atomic operation or call, and the block is not touched.
 * NULL means that allocate() must be asked. */
ALWAYS_INLINE void *allocate_fast(size_t size)
{
    return allocate_aligned_fast(size, 1);
}

struct request {
    size_t size;
    size_t alignment; /* a power of two */
    enum block_use use;
    size_t headroom_bytes; /* more that a growing block may get, if there is memory for it */
    struct call_site site;
};

/* Both set errno when they return NULL, and only then. */
void *allocate(const struct request *request);
/* For a request that sampling_count has seen. */
void *allocate_counted(struct heap *heap, const struct request *request,
                       struct sample_decision decision);
