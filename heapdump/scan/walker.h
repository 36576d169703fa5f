/* Follows pointers from ranges of memory through heap blocks, with an explicit work list.
 * Only during a survey, between safe_read_begin and safe_read_end. */
#pragma once

#include "heapdump/scan/memory_map.h"
#include "malloc/survey.h"

/* Programs keep counters and type tags in the bits above an address. */
#define POINTER_ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

/* Gets each block that a word points at. Returns whether to walk through its contents. */
typedef bool walker_claim(const struct survey_block *block, void *context);

/* A wide array is read a slice at a time, which keeps the work list short. */
enum { WALKER_SLICE_WORDS = 512 };

struct walker {
    walker_claim *claim;
    void *context;
    bool is_out_of_memory; /* some block was not walked */

    const struct memory_map *map;
    const uint64_t *reached;
    uintptr_t heap_start;
    size_t heap_bytes, page_bytes, stride_bytes, max_offset_bytes;
    struct own_array work; /* of struct address_range */
    /* Words that may be pointers are followed in batches, so that their cache misses overlap. */
    uintptr_t words[SURVEY_BATCH + WALKER_SLICE_WORDS];
    size_t word_count, words_followed;
    const uintptr_t *batch; /* the words that have led to these places */
    struct survey_place places[SURVEY_BATCH];
    size_t place_count, places_followed;
    struct address_range reading; /* empty while words are being followed */
};

/* `reached` is from survey_create_marks. A block whose bit is set need not get to the claim. */
void walker_start(struct walker *walker, const struct memory_map *map, const uint64_t *reached);
void walker_free(struct walker *walker);

/* An address_range_visitor. Unreadable and unused pages are skipped. */
void walker_add_range(uintptr_t start, uintptr_t end, void *walker);
void walker_add_block(struct walker *walker, const struct survey_block *block);
/* For words that hprof has collected, which the map need not know of. */
void walker_add_own(struct walker *walker, const void *words, size_t bytes);

/* Walks what was added, and all that the claims lead to. */
void walker_run(struct walker *walker, walker_claim *claim, void *context);

/* These two need no survey. The second appends the words of the added ranges that lie within the
 * heap's bounds, and follows none. */
void walker_start_within(struct walker *walker, const struct memory_map *map,
                         struct address_range heap);
void walker_collect(struct walker *walker, struct own_array *words);
