/* realloc. Any thread. */
#pragma once

#include "malloc/allocate.h"
#include "malloc/locks.h"
#include "malloc/release.h"

/* A block that outgrows its room will likely do so again, so it moves to one with half as much
 * more. A caller that asks for that much does its own planning. Where the roomy class holds much
 * already, the blocks are being kept and not just grown, and the room would be lost for good. */
static inline READS_UNLOCKED size_t resize_headroom_bytes(const struct heap *heap, size_t old_bytes,
                                                          size_t size)
{
    enum { SMALLEST_BYTES = 256, MOST_CLASS_BYTES = 2 * MIB };
    size_t roomy_bytes = old_bytes + old_bytes / 2;
    if (old_bytes < SMALLEST_BYTES || size <= old_bytes || size >= roomy_bytes)
        return 0;
    if (heap && roomy_bytes <= SMALL_MAX_BYTES &&
        page_bin_taken_blocks(heap->arena->bins[size_class_of(roomy_bytes)]) * roomy_bytes >
            MOST_CLASS_BYTES)
        return 0;
    return roomy_bytes - size;
}

/* A plain small block does not know its requested size, so one that has been given headroom says
 * so in its last word. If the program overwrites that, or a stale mark remains, the only cost is a
 * needless move or a missed one. It is no address, so no scan follows it. */
#define HEADROOM_MARK UINT64_C(0xa5c3e1968772b4d9)

/* Whether a fresh request of this size could have got a block this big. */
static inline bool resize_is_snug(size_t size_class, size_t size)
{
    return size + MIN_ALIGNMENT > size_class_bytes[size_class - 1];
}

static inline void resize_mark_headroom(void *block, size_t size_class, size_t size)
{
    if (!resize_is_snug(size_class, size))
        memcpy((char *)block + size_class_bytes[size_class] - sizeof(uint64_t),
               &(uint64_t){HEADROOM_MARK}, sizeof(uint64_t));
}

/* Whether a small block is worth keeping for a new size. `old_size` is all of the block if the
 * requested size is not known. */
ALWAYS_INLINE bool resize_fits(const void *block, size_t size_class, size_t old_size, size_t size)
{
    size_t block_bytes = size_class_bytes[size_class];
    if (size > block_bytes || size + MIN_ALIGNMENT <= block_bytes / 2)
        return false;
    uint64_t last_word;
    memcpy(&last_word, (const char *)block + block_bytes - sizeof last_word, sizeof last_word);
    /* One branch: among growing buffers, the CPU cannot predict which of these holds. */
    unsigned reasons =
        resize_is_snug(size_class, size) + (size >= old_size) + (last_word == HEADROOM_MARK);
    return reasons != 0;
}

/* The fast path for a small, plain block while sites are kept. NULL means that resize() must be
 * asked. */
ALWAYS_INLINE void *resize_sited(void *block, size_t size, site_id site)
{
    struct heap *heap = current_heap;
    page_key size_class = page_map_quick_key((uintptr_t)block) -
                          atomic_load_explicit(&heap->fast_key, memory_order_relaxed);
    if (UNLIKELY(size_class >= CLASS_COUNT || !site))
        return NULL;
    size_t old_class = size_class, old_bytes = size_class_bytes[old_class],
           bytes = size + TRAILER_BYTES;
    size_t old_size = sites_read_small(block, old_bytes).size;
    void *resized = block;
    if (!resize_fits(block, old_class, old_size + TRAILER_BYTES, bytes)) {
        bytes += resize_headroom_bytes(heap, old_bytes, bytes);
        if (bytes > SMALL_MAX_BYTES ||
            !(resized = cache_try_pop(heap, size_class = size_class_of(bytes))))
            return NULL;
        memcpy(resized, block, size_min(old_size, size));
    }
    heap->sited_countdown_bytes -= size;
    sites_write_trailer(resized, size_class_bytes[size_class], size, site);
    if (resized != block && !cache_try_push(heap, old_class, block))
        release(block);
    return resized;
}

/* The size is not 0. Sets errno and keeps the block when it returns NULL. */
__attribute__((nonnull)) void *resize(void *block, struct request *request);
