/* A site for every block: where it was allocated, and how many bytes were asked for. Any thread.
 *
 * A plain small block keeps both in its last word, the trailer. A leak scan needs slack after each
 * block anyway, and a word rounds up to the same class as a byte does for most sizes. So the
 * trailer costs little beyond that slack, needs no look-up, and free never hears of it. A large
 * block keeps its trailer in its span, and a sampled one has a whole stack in its tag. */
#pragma once

#include "malloc/threads/cache.h"
#include "malloc/threads/registry.h"

#include <string.h>

/* From the lowest bits up: a seal, the process's depth in forks, the size, the site. The seal comes
 * first because an overflow arrives there first: a damaged trailer gives no site, not a wrong one.
 */
enum {
    TRAILER_BYTES = sizeof(uint64_t),
    TRAILER_SEAL = 0xb5e9,
    TRAILER_SEAL_BITS = 16,
    TRAILER_STAMP_BITS = 24,
    TRAILER_SITE_SHIFT = 40,
    SITED_LIMIT_BYTES = SMALL_MAX_BYTES - TRAILER_BYTES,
};

_Static_assert(TRAILER_SITE_SHIFT + SITE_ID_BITS <= WORD_BITS, "a trailer holds any site");
_Static_assert(SITED_LIMIT_BYTES < 1 << (TRAILER_SITE_SHIFT - TRAILER_STAMP_BITS), "and any size");

extern HIDDEN site_finder *_Atomic sites_finder;
extern HIDDEN site_refiner *_Atomic sites_refiner;
/* How many times malloc_pause_sampling is in force. */
extern HIDDEN __thread unsigned sampling_pauses;
/* The seal and the depth. */
extern HIDDEN uint32_t sites_stamp;

static inline bool sites_are_kept(void)
{
    return atomic_load_explicit(&sites_finder, memory_order_relaxed);
}

ALWAYS_INLINE uint64_t sites_trailer(size_t size, site_id site)
{
    return (uint64_t)site << TRAILER_SITE_SHIFT | size << TRAILER_STAMP_BITS | sites_stamp;
}

ALWAYS_INLINE void sites_write_trailer(void *block, size_t block_bytes, size_t size, site_id site)
{
    uint64_t trailer = sites_trailer(size, site);
    memcpy((char *)block + block_bytes - TRAILER_BYTES, &trailer, sizeof trailer);
}

struct site_note {
    size_t size; /* all of the block if it has no trailer */
    site_id site;
    bool is_own; /* known to be allocated by this process, and not before its fork */
};

ALWAYS_INLINE struct site_note sites_decode(uint64_t trailer, size_t size, size_t block_bytes)
{
    if ((uint16_t)trailer != TRAILER_SEAL)
        return (struct site_note){.size = block_bytes};
    return (struct site_note){size, (site_id)(trailer >> TRAILER_SITE_SHIFT),
                              trailer % (1U << TRAILER_STAMP_BITS) == sites_stamp};
}

/* These two are for a live, plain block. */
ALWAYS_INLINE struct site_note sites_read_small(const void *block, size_t block_bytes)
{
    if (!sites_are_kept())
        return (struct site_note){.size = block_bytes};
    uint64_t trailer;
    memcpy(&trailer, (const char *)block + block_bytes - TRAILER_BYTES, sizeof trailer);
    size_t size = (uint16_t)(trailer >> TRAILER_STAMP_BITS);
    return sites_decode(size + TRAILER_BYTES <= block_bytes ? trailer : 0, size, block_bytes);
}

static inline struct site_note sites_read(const struct span *span, uintptr_t block)
{
    if (span->kind == SPAN_PAGE)
        return sites_read_small((const void *)block, span->block_bytes);
    return sites_decode(span->large.trailer, span->large.requested_bytes, span_block_bytes(span));
}

/* The fast path while sites are kept has two steps: finding the site, and taking a block. Together
 * they are about 70 instructions for a site of four frames. */
ALWAYS_INLINE bool sites_path_is_open(size_t size)
{
    const struct heap *heap = current_heap;
    return size - 1 < atomic_load_explicit(&heap->sited_limit_bytes, memory_order_relaxed) &&
           size <= heap->sited_countdown_bytes && !sampling_pauses;
}

/* SITE_NONE means that allocate() must be asked. */
ALWAYS_INLINE site_id sites_find_quickly(size_t size, struct call_site call)
{
    struct site_key key;
    const struct site_entry *entry =
        sites_path_is_open(size) ? site_cache_search(&current_heap->sites, call, &key) : NULL;
    return LIKELY(entry) ? entry->site : SITE_NONE;
}

/* So does NULL, which is what SITE_NONE gives. */
ALWAYS_INLINE void *sites_allocate(size_t size, site_id site)
{
    if (UNLIKELY(!site))
        return NULL;
    struct heap *heap = current_heap;
    size_t size_class = size_class_of(size + TRAILER_BYTES);
    void *block = cache_try_pop(heap, size_class);
    if (LIKELY(block)) {
        heap->sited_countdown_bytes -= size;
        sites_write_trailer(block, size_class_bytes[size_class], size, site);
    }
    return block;
}

/* Gives a new or resized block its site, unless it is sampled. It has room for a trailer. */
void sites_record(void *block, size_t size, bool is_sampled, const struct call_site *call);
