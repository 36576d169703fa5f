/* Allocating: one inline fast path, and one call for everything else. Any thread. */
#pragma once

#include "malloc/pages/page_heap.h"
#include "malloc/sampled_path.h"
#include "malloc/threads/cache.h"
#include "malloc/threads/registry.h"

/* No mapping can be bigger, and sums of such sizes cannot overflow. */
#define MAX_REQUEST_BYTES ((size_t)1 << ADDRESS_BITS)

ALWAYS_INLINE void *allocate_aligned_fast(size_t size, size_t alignment)
{
    struct heap *heap = current_heap;
    size_t countdown_bytes;
    if (UNLIKELY((alignment > COLOUR_BYTES && (alignment > ALIGNED_MAX_BYTES ||
                                               align_up(size, alignment) > ALIGNED_MAX_BYTES)) ||
                 __builtin_sub_overflow(heap->countdown_bytes, size, &countdown_bytes)))
        return NULL;
    void *block =
        cache_try_pop_unless(heap, size_class_of(align_up(size, alignment)), STOP_PLAIN_PATH);
    if (LIKELY(block))
        heap->countdown_bytes = countdown_bytes;
    return block;
}

/* About 25 instructions: no lock, atomic operation or call, and the block is not touched.
 * NULL means that allocate() must be asked. */
ALWAYS_INLINE void *allocate_fast(size_t size)
{
    return allocate_aligned_fast(size, 1);
}

struct request {
    size_t size;
    size_t alignment; /* a power of two */
    enum block_use use;
    size_t headroom_bytes; /* more that the block should have, if there is memory for it */
    struct call_site site;
    struct replaced_block replaced;
};

void *allocate_any(const struct request *request);

/* Sets errno when it returns NULL, and only then. The site goes field by field: a copy of the
 * whole would be read back from memory, and wait for every earlier store of the program's. */
ALWAYS_INLINE void *allocate(size_t size, size_t alignment, enum block_use use,
                             struct call_site site)
{
    size_t bin = alignment <= MIN_ALIGNMENT ? sampled_path_bin(size) : NO_CLASS;
    if (bin != NO_CLASS)
        return sampled_path_allocate(size, bin, use == USE_ZEROED,
                                     &(struct call_site){site.pc, site.sp, site.fp});
    return allocate_any(&(struct request){
        .size = size, .alignment = alignment, .use = use, .site = {site.pc, site.sp, site.fp}});
}

/* The two steps of allocate_any, for a request that sampling_count has seen: getting the block, and
 * telling the observer and listener of it. */
void *allocate_quietly(struct heap *heap, const struct request *request,
                       struct sample_decision decision);

ALWAYS_INLINE void allocate_announce(void *block, const struct request *request,
                                     struct sample_decision decision)
{
    if (UNLIKELY(sites_are_kept()))
        sites_record(block, request->size, decision.observer, &request->site);
    if (decision.observer)
        sampling_record(decision, block, request->size, &request->site, request->replaced);
    sampling_tell_allocated(block, request->size);
}
