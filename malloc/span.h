/* A span describes a run of memory: a page of small blocks, one large block, or a spare run.
 * It lies outside that memory, and so does the record of which blocks are free: the allocator never
 * touches a free block. */
#pragma once

#include "base/arch/arch.h"
#include "base/numbers.h"

#include <stdbool.h>

enum {
    UNIT_SHIFT = 14,
    UNIT_BYTES = 1 << UNIT_SHIFT,
    WORD_BITS = 64,
    PAGE_MAX_BLOCKS = 1024,
    PAGE_BITMAP_WORDS = PAGE_MAX_BLOCKS / WORD_BITS,
    RECIPROCAL_SHIFT = 35,
};

/* What a large block is wanted for. */
enum block_use {
    USE_PLAIN,
    USE_ZEROED,  /* the caller clears large.dirty_bytes */
    USE_SCANNED, /* the same, for the leak check: see stale_bytes.h */
    USE_GROWING, /* by realloc, and huge_pages_suit_growth */
};

static inline bool block_use_clears(enum block_use use)
{
    return use == USE_ZEROED || use == USE_SCANNED;
}

enum span_kind { SPAN_SPARE, SPAN_PAGE, SPAN_LARGE };

struct span {
    _Alignas(CACHE_LINE_BYTES) uintptr_t first_block; /* the start, plus a colour */
    /* A page's owner, whose lock guards the page. It changes under both owners' locks. */
    struct arena *_Atomic arena;
    uint32_t reciprocal; /* of block_bytes, rounded up */
    uint32_t block_bytes;
    uint16_t free_blocks;
    uint16_t blocks;
    uint8_t bin;
    uint8_t kind;
    uint16_t region; /* NO_REGION for a block with a mapping of its own */
    struct span *next, *previous;
    size_t bytes;
    uintptr_t start;
    size_t survey_index;
    uint16_t used_blocks; /* a page's blocks from here on are zero, as the kernel gave them */
    /* A page's free_blocks when it was trimmed, or 0 since it gave any out. */
    uint16_t trimmed_blocks;
    uint16_t used_look; /* its arena's `looks` when a page last gave blocks out */
    union {
        uint64_t free_bits[PAGE_BITMAP_WORDS];
        struct {
            size_t requested_bytes;
            size_t colour_room_bytes; /* before and after the block together */
            size_t headroom_bytes;    /* the whole units that realloc has left for growth */
            size_t dirty_bytes;       /* when it was taken, or while spare; the rest is zero */
            uint64_t note;            /* see sampling.h */
            uint64_t trailer;         /* see sites.h */
        } large;
    };
};

enum { NO_REGION = UINT16_MAX };

static inline size_t span_units(const struct span *span)
{
    return span->bytes >> UNIT_SHIFT;
}

/* Equal buffers that all began at the same offset in a kernel page would fight for one cache set.
 * So big blocks are moved by up to so many cache lines, as far as there is room. */
enum { COLOURS = 64, COLOUR_BYTES = 64, COLOUR_RANGE_BYTES = COLOURS * COLOUR_BYTES };

static inline void span_set_colour(struct span *span, size_t spare_bytes)
{
    enum { HALF_WORD_BITS = WORD_BITS / 2 };
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    size_t colours = size_min(spare_bytes / COLOUR_BYTES + 1, COLOURS);
    uint64_t fraction = (span->start >> UNIT_SHIFT) * golden_ratio >> HALF_WORD_BITS;
    span->first_block = span->start + (fraction * colours >> HALF_WORD_BITS) * COLOUR_BYTES;
}

/* Of a page's blocks, or of the large one. */
static inline size_t span_block_bytes(const struct span *span)
{
    return span->kind == SPAN_PAGE ? span->block_bytes
                                   : span->bytes - span->large.colour_room_bytes;
}

static inline uint32_t span_reciprocal(uint32_t block_bytes)
{
    return ((UINT64_C(1) << RECIPROCAL_SHIFT) - 1) / block_bytes + 1;
}

/* Exact, since an offset times a block size stays below 2^RECIPROCAL_SHIFT. */
static inline size_t span_block_index(const struct span *span, uintptr_t address)
{
    return (address - span->first_block) * span->reciprocal >> RECIPROCAL_SHIFT;
}

/* Whether the quotient that span_block_index takes has no remainder. */
static inline bool span_is_whole_index(uint64_t scaled_offset, uint64_t reciprocal)
{
    return scaled_offset % (UINT64_C(1) << RECIPROCAL_SHIFT) < reciprocal;
}

static inline bool span_starts_block(const struct span *page, uintptr_t address)
{
    return span_block_index(page, address) < page->blocks &&
           span_is_whole_index((address - page->first_block) * page->reciprocal, page->reciprocal);
}

/* A page of sampled blocks keeps a word for each. A few fit behind the bitmap's only word, which
 * spares big blocks a slot; otherwise they follow the last block. */
enum { SPAN_INLINE_NOTES = PAGE_BITMAP_WORDS - 1 };

static inline uint64_t *span_notes(struct span *span)
{
    if (span->blocks <= SPAN_INLINE_NOTES)
        return &span->free_bits[1];
    return (uint64_t *)(span->first_block + (size_t)span->blocks * span->block_bytes);
}

/* A ring of spans, held by its first member. */
static inline void span_ring_append(struct span **ring, struct span *span)
{
    struct span *first = *ring;
    if (!first) {
        *ring = span->next = span->previous = span;
        return;
    }
    span->next = first;
    span->previous = first->previous;
    first->previous->next = span;
    first->previous = span;
}

static inline void span_ring_remove(struct span **ring, struct span *span)
{
    span->previous->next = span->next;
    span->next->previous = span->previous;
    if (*ring == span)
        *ring = span->next == span ? NULL : span->next;
}
