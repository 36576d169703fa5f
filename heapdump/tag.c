#include "heapdump/tag.h"

#include "heapdump/pair_table.h"

static struct pair_table dated_stacks = PAIR_TABLE_EMPTY;

uint32_t tag_date_stack(struct dated_stack dated)
{
    return STACK_ID_LIMIT + pair_table_intern(&dated_stacks, (struct pair){dated.stack, dated.era},
                                              UINT32_MAX - STACK_ID_LIMIT);
}

struct dated_stack tag_read_dated_stack(uint32_t id)
{
    if (id < STACK_ID_LIMIT)
        return (struct dated_stack){.stack = id};
    /* So the block passes for the process's own, and a leak of it is not hidden. */
    if (id == STACK_ID_LIMIT)
        return (struct dated_stack){STACK_OVERFLOW_ID, UINT32_MAX / TAG_ERA_EPOCHS};
    struct pair pair = pair_table_read(&dated_stacks, id - STACK_ID_LIMIT);
    return (struct dated_stack){pair.first, pair.second};
}

uint32_t tag_epoch(block_tag tag)
{
    uint32_t low_bits = (uint32_t)(tag >> TAG_EPOCH_SHIFT) % TAG_ERA_EPOCHS;
    live_sample_id sample = tag_sample(tag);
    if (!sample)
        return tag_read_dated_stack((uint32_t)tag).era * TAG_ERA_EPOCHS + low_bits;
    /* A later block has the sample if this one's thread vanished in a fork while freeing it. */
    uint32_t latest = live_samples_get(sample)->epoch;
    return latest - (latest - low_bits) % TAG_ERA_EPOCHS;
}
