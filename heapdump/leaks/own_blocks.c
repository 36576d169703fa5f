#include "heapdump/leaks/own_blocks.h"

#include "base/numbers.h"
#include "heapdump/leaks/exempt.h"
#include "heapdump/scan/bit_set.h"

struct look {
    struct walker *walker;
    uint64_t *reached;
    struct own_array written; /* of struct address_range, within the heap */
    struct address_range range;
    bool has_doubt;
};

static void note_written(uintptr_t start, uintptr_t end, void *context)
{
    struct look *look = context;
    struct address_range range = {start, end};
    look->has_doubt |= !own_array_append(&look->written, &range, sizeof range);
}

static void note_mapping(uintptr_t start, uintptr_t end, void *context)
{
    struct look *look = context;
    memory_map_each_used(look->walker->map, start, end, note_written, look);
}

static void each_written_block(struct look *look, survey_visitor *visit)
{
    const struct address_range *ranges = (const struct address_range *)look->written.data;
    for (size_t i = 0; i < look->written.bytes / sizeof *ranges; i++) {
        look->range = ranges[i];
        survey_each_block_in(ranges[i].start, ranges[i].end, visit, look);
    }
}

static void add_if_exempt(const struct survey_block *block, void *context)
{
    struct look *look = context;
    uintptr_t start = size_max(block->start, look->range.start);
    uintptr_t end = size_min(block->start + block->size, look->range.end);
    if (start + sizeof(uintptr_t) <= end && leak_is_exempt(block))
        walker_add_own(look->walker, (const void *)start, end - start);
}

static bool claim_own(const struct survey_block *block, void *reached)
{
    return !leak_is_exempt(block) && bit_set_add(reached, block->index);
}

static void doubt_if_unreached(const struct survey_block *block, void *context)
{
    struct look *look = context;
    look->has_doubt |= !bit_set_has(look->reached, block->index) && !leak_is_exempt(block);
}

bool leak_own_blocks_are_reached(struct walker *walker, uint64_t *reached)
{
    struct look look = {.walker = walker, .reached = reached};
    survey_each_mapping(note_mapping, &look);
    each_written_block(&look, add_if_exempt);
    walker_run(walker, claim_own, reached);
    /* Its site makes an ordinary new block a written one. */
    each_written_block(&look, doubt_if_unreached);
    survey_each_sampled_or_large_block(doubt_if_unreached, &look);
    own_array_free(&look.written);
    return !look.has_doubt;
}
