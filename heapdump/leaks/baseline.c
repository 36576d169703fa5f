#include "heapdump/leaks/baseline.h"

#include "base/sort.h"
#include "heapdump/scan/stopped_heap.h"

#include <errno.h>
#include <stdlib.h>

/* The stack tells most blocks from later ones at the same address. */
struct known_block {
    uintptr_t start;
    stack_id stack;
};

struct leak_baseline {
    size_t count;
    struct known_block blocks[]; /* in address order */
};

static void note_block(const struct survey_block *block, void *context)
{
    struct leak_baseline *baseline = context;
    baseline->blocks[baseline->count++] = (struct known_block){block->start, block_stack(block)};
}

static int note_blocks(struct world *world, struct memory_map *map, void *result)
{
    (void)world, (void)map;
    leak_baseline_free(*(struct leak_baseline **)result);
    struct leak_baseline *baseline =
        own_memory_map(sizeof *baseline + survey_index_limit() * sizeof *baseline->blocks);
    *(struct leak_baseline **)result = baseline;
    if (!baseline)
        return -ENOMEM;
    survey_each_block(note_block, baseline);
    return 0;
}

struct leak_baseline *leak_baseline_record(void)
{
    struct leak_baseline *baseline = NULL;
    stopped_heap_visit("leak check", note_blocks, &baseline);
    return baseline;
}

void leak_baseline_free(struct leak_baseline *baseline)
{
    own_memory_unmap(baseline);
}

static int compare_starts(const void *a, const void *b)
{
    return COMPARE(((const struct known_block *)a)->start, ((const struct known_block *)b)->start);
}

bool leak_baseline_has(const struct leak_baseline *baseline, const struct survey_block *block)
{
    struct known_block wanted = {.start = block->start};
    const struct known_block *known =
        bsearch(&wanted, baseline->blocks, baseline->count, sizeof wanted, compare_starts);
    return known && known->stack == block_stack(block);
}
