/* Follows pointers from ranges of memory through heap blocks, with an explicit work list.
 * Only during a survey, inside the fault guard. */
#pragma once

#include "base/os/memory_map.h"
#include "malloc/survey.h"

struct address_range {
    uintptr_t start, end;
};

/* Gets each block that a word points at. Returns whether to walk through its contents. */
typedef bool walker_claim(const struct survey_block *block, void *context);

/* Enough blocks in flight to hide a cache miss behind the scans of the others. */
enum { WALKER_PREFETCH_DEPTH = 8 };

struct walker {
    walker_claim *claim;
    void *context;
    bool is_out_of_memory; /* some block was not walked */

    const struct memory_map *map;
    uintptr_t heap_start;
    size_t heap_bytes, page_bytes, stride_bytes, max_offset_bytes;
    struct own_array work; /* of struct address_range */
    struct address_range prefetched[WALKER_PREFETCH_DEPTH];
    size_t prefetched_count, taken_count;
    uintptr_t reading_end;
};

void walker_start(struct walker *walker, const struct memory_map *map);
void walker_free(struct walker *walker);

/* An address_range_visitor. Unreadable and unused pages are skipped. */
void walker_add_range(uintptr_t start, uintptr_t end, void *walker);
void walker_add_block(struct walker *walker, const struct survey_block *block);
/* For words that hprof has collected, which the map need not know of. */
void walker_add_own(struct walker *walker, const struct own_array *words);

/* Walks what was added, and all that the claims lead to. */
void walker_run(struct walker *walker, walker_claim *claim, void *context);
