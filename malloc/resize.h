/* realloc. Any thread. */
#pragma once

#include "malloc/allocate.h"
#include "malloc/release.h"

/* A block that outgrows its room will likely do so again, so it moves to one with half as much
 * more. A caller that asks for that much does its own planning. */
static inline size_t resize_headroom_bytes(size_t old_bytes, size_t size)
{
    enum { SMALLEST_BYTES = 256 };
    size_t roomy_bytes = old_bytes + old_bytes / 2;
    return old_bytes >= SMALLEST_BYTES && size > old_bytes && size < roomy_bytes
               ? roomy_bytes - size
               : 0;
}

/* Whether a small block is worth keeping for a new size. */
static inline bool resize_fits(size_t block_bytes, size_t size)
{
    return size <= block_bytes && size + MIN_ALIGNMENT > block_bytes / 2;
}

/* The fast path for a small, plain block while sites are kept. NULL means that resize() must be
 * asked. */
ALWAYS_INLINE void *resize_sited(void *block, size_t size, struct call_site call)
{
    struct heap *heap = current_heap;
    page_key size_class = page_map_quick_key((uintptr_t)block) -
                          atomic_load_explicit(&heap->fast_key, memory_order_relaxed);
    const struct site_entry *entry;
    if (UNLIKELY(size_class >= CLASS_COUNT || !sites_find_quickly(heap, size, call, &entry)))
        return NULL;
    size_t old_class = size_class, old_bytes = size_class_bytes[old_class],
           bytes = size + TRAILER_BYTES;
    void *resized = block;
    if (!resize_fits(old_bytes, bytes)) {
        bytes += resize_headroom_bytes(old_bytes, bytes);
        if (bytes > SMALL_MAX_BYTES ||
            !(resized = cache_try_pop(heap, size_class = size_class_of(bytes))))
            return NULL;
        memcpy(resized, block, size_min(sites_read_small(block, old_bytes).size, size));
    }
    heap->countdown_bytes -= size;
    sites_write_trailer(resized, size_class_bytes[size_class], size, entry->site);
    if (resized != block && !cache_try_push(heap, old_class, block))
        release(block);
    return resized;
}

/* The size is not 0. Sets errno and keeps the block when it returns NULL. */
__attribute__((nonnull)) void *resize(void *block, struct request *request);
