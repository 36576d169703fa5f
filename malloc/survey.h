/* A still picture of the heap, for the leak scan: which blocks are live, and where.
 *
 * The order is malloc_freeze, stop the other threads, survey_begin, queries, survey_end, resume
 * them, malloc_thaw. A block that a stopped thread is just allocating or freeing may show as live;
 * its address is then in that thread's registers or stack. */
#pragma once

#include "base/arch/arch.h"
#include "base/compiler.h"
#include "base/numbers.h"
#include "base/own_memory.h"
#include "malloc/observer.h"

struct survey_block {
    uintptr_t start;
    size_t size;       /* as requested if the block is sampled or has a site, else all of it */
    size_t room_bytes; /* with its slack */
    /* Unique, and below survey_index_limit(): a key for the caller's arrays. Blocks whose bits
     * share a 64-bit word lie in a row, as in an array. */
    size_t index;
    bool sampled;
    block_tag tag;
    site_id site; /* of a block that is not sampled, or SITE_NONE */
    bool is_own;  /* its site was recorded by this process, and not before its fork */
};

/* False when out of memory; survey_end is then not called. */
bool survey_begin(void);
void survey_end(void);

size_t survey_index_limit(void);

/* A bit for each index, for the caller to set. Those of free blocks are set already, so that one
 * look tells a live, unmarked block. NULL when out of memory; free it with own_memory_unmap. */
uint64_t *survey_create_marks(void);

/* Every block lies within these bounds: a quick first test for a word that may be a pointer. */
void survey_bounds(uintptr_t *low, uintptr_t *high);

/* Finds the live block that holds the address. Slack past `size` counts as held. */
bool survey_find(uintptr_t address, struct survey_block *block);

/* What is known of a block without reading it. */
struct survey_place {
    uintptr_t start;
    size_t room_bytes;
    size_t index;
    uint32_t position; /* of the address that led to it, in its batch */
    bool is_plain;     /* small, and not sampled */
};

/* survey_find in two steps, for many addresses: each needs several cache misses in a row, which
 * overlap when they are taken for all at once. The first step returns how many places it has
 * filled, in the order of the addresses. */
enum { SURVEY_BATCH = 64 };
size_t survey_locate(const uintptr_t *addresses, size_t count, const uint64_t *marks,
                     bool skips_marked, struct survey_place places[SURVEY_BATCH]);
void survey_describe(const struct survey_place *place, struct survey_block *block);

/* Fetches a block that is about to be described and read. Most lie in four cache lines or fewer,
 * and the CPU notices a longer read by itself. Inline, since gcc drops a call that only prefetches.
 */
ALWAYS_INLINE void survey_prefetch(const struct survey_place *place)
{
    const char *start = (const char *)place->start;
    __builtin_prefetch(start);
    __builtin_prefetch(start + size_min(place->room_bytes - 1, CACHE_LINE_BYTES));
    __builtin_prefetch(start + size_min(place->room_bytes - 1, (size_t)2 * CACHE_LINE_BYTES));
    __builtin_prefetch(start + place->room_bytes - 1);
}

typedef void survey_visitor(const struct survey_block *block, void *context);

/* In address order, which is also index order. The second visits those that overlap the range.
 * The third reads no block's memory. */
void survey_each_block(survey_visitor *visit, void *context);
void survey_each_block_in(uintptr_t start, uintptr_t end, survey_visitor *visit, void *context);
void survey_each_sampled_or_large_block(survey_visitor *visit, void *context);
/* Those whose bit in `marks` is clear when their turn comes. The others cost next to nothing. */
void survey_each_unmarked_block(const uint64_t *marks, survey_visitor *visit, void *context);

/* A page of small blocks, or one large block. */
struct survey_span {
    uintptr_t start, end;
    uintptr_t notes_start; /* from here on it holds the allocator's notes on sampled blocks */
    bool is_large;
    /* Of a page whose blocks are not sampled, and else all zero. */
    uintptr_t first_block;
    size_t block_bytes, blocks;
    const uint64_t *live_bits;
};

enum { SURVEY_SPAN_ALIGNMENT = 16 * 1024 };

void survey_each_span_in(uintptr_t start, uintptr_t end,
                         void (*visit)(const struct survey_span *span, void *context),
                         void *context);
void survey_each_block_of(const struct survey_span *span, uintptr_t start, uintptr_t end,
                          survey_visitor *visit, void *context);

/* The mappings that blocks come from. The allocator's bookkeeping is own_memory. */
void survey_each_mapping(address_range_visitor *visit, void *context);
