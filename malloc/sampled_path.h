/* Short paths for small blocks while every block is sampled, as under a leak check. They do what
 * allocate() and release_slow() would. Any thread. */
#pragma once

#include "malloc/block.h"
#include "malloc/threads/cache.h"
#include "malloc/threads/registry.h"

/* The bin to pass to sampled_path_allocate, or NO_CLASS if the path does not apply. */
ALWAYS_INLINE size_t sampled_path_bin(size_t size)
{
    const struct heap *heap = current_heap;
    if (size - 1 >= heap->countdown_bytes || sampling_pauses ||
        heap_is_stopped(heap, STOP_SAMPLED_PATH))
        return NO_CLASS;
    size_t bin = CLASS_COUNT + size_class_of(size + heap->plan.slack_bytes);
    return heap->tops[bin] != heap->caches[bin].bottom ? bin : NO_CLASS;
}

/* Clears the block if asked to or if the observer wants that. NULL when out of memory. */
void *sampled_path_allocate(size_t size, size_t bin, bool zeroed, const struct call_site *site);

/* For a pointer into a sampled page of the caller's heap. False if that is not all there is to it.
 * The caller has checked that the observer need not hear of it. */
ALWAYS_INLINE bool sampled_path_release(struct heap *heap, size_t bin, void *block)
{
    struct block_identity identity =
        block_identify_in_sampled_page(page_map_known_span((uintptr_t)block), block);
    if (identity.kind != BLOCK_SAMPLED)
        return false;
    *identity.note &= ~NOTE_LIVE;
    if (LIKELY(cache_try_push(heap, bin, block)))
        return true;
    *identity.note |= NOTE_LIVE;
    return false;
}
