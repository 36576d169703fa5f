/* A still picture of the heap, for the leak scan: which blocks are live, and where.
 *
 * The order is malloc_freeze, stop the other threads, survey_begin, queries, survey_end, resume
 * them, malloc_thaw. A block that a stopped thread is just allocating or freeing may show as live;
 * its address is then in that thread's registers or stack. */
#pragma once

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

/* Every block lies within these bounds: a quick first test for a word that may be a pointer. */
void survey_bounds(uintptr_t *low, uintptr_t *high);

/* Finds the live block that holds the address. Slack past `size` counts as held. */
bool survey_find(uintptr_t address, struct survey_block *block);

/* Fetches what survey_find will read for these addresses. Each needs several cache misses in a
 * row, which overlap when taken step by step for all. The addresses lie within the bounds.
 * `marks` is the caller's bit for each index, which is fetched too. */
enum { SURVEY_PREFETCH_MAX = 64 };
void survey_prefetch(const uintptr_t *addresses, size_t count, const uint64_t *marks);

typedef void survey_visitor(const struct survey_block *block, void *context);

/* In address order, which is also index order. The second visits those that overlap the range.
 * The third reads no block's memory. */
void survey_each_block(survey_visitor *visit, void *context);
void survey_each_block_in(uintptr_t start, uintptr_t end, survey_visitor *visit, void *context);
void survey_each_sampled_or_large_block(survey_visitor *visit, void *context);

/* A page of small blocks, or one large block. */
struct survey_span {
    uintptr_t start, end;
    uintptr_t notes_start; /* from here on it holds the allocator's notes on sampled blocks */
    bool is_large;
};

enum { SURVEY_SPAN_ALIGNMENT = 16 * 1024 };

void survey_each_span_in(uintptr_t start, uintptr_t end,
                         void (*visit)(const struct survey_span *span, void *context),
                         void *context);
void survey_each_block_of(const struct survey_span *span, survey_visitor *visit, void *context);

/* The mappings that blocks come from. The allocator's bookkeeping is own_memory. */
void survey_each_mapping(address_range_visitor *visit, void *context);
