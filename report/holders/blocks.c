#include "report/holders/blocks.h"

#include <stdlib.h>

enum { WORD_BITS = 64 };

void blocks_init(struct blocks *blocks, size_t limit)
{
    *blocks = (struct blocks){.all = checked_calloc(limit, sizeof *blocks->all),
                              .sharings = checked_calloc(limit, sizeof *blocks->sharings),
                              .limit = limit};
}

void blocks_free(struct blocks *blocks)
{
    free(blocks->all);
    free(blocks->sharings);
    free(blocks->large_sizes.items);
    key_table_free(&blocks->sharing_keys);
    key_table_free(&blocks->large_keys);
}

void blocks_add(struct blocks *blocks, uint32_t index, uint32_t holder, route_id route,
                uint64_t bytes)
{
    blocks->all[index] =
        (struct block_record){route + 1, holder, bytes < UINT16_MAX ? bytes : UINT16_MAX};
    if (bytes >= UINT16_MAX) {
        key_table_add(&blocks->large_keys, &index, sizeof index);
        ARRAY_PUSH(&blocks->large_sizes, bytes);
    }
}

static uint64_t size_of(const struct blocks *blocks, uint32_t index)
{
    if (blocks->all[index].bytes < UINT16_MAX)
        return blocks->all[index].bytes;
    return blocks->large_sizes.items[key_table_find(&blocks->large_keys, &index, sizeof index)];
}

void blocks_add_pointer(struct blocks *blocks, const struct routes *routes, step_id id,
                        uint32_t index)
{
    const struct step *step = &routes->steps.items[id];
    struct sharing sharing = {routes->all.items[blocks_route(blocks, index)].path, step->path};
    if (paths_leads_to(routes->paths, sharing.other, sharing.start) ||
        paths_leads_to(routes->paths, sharing.start, routes->all.items[step->from].path) ||
        blocks->sharings[index])
        return;
    blocks->sharings[index] = key_table_add(&blocks->sharing_keys, &sharing, sizeof sharing) + 1;
}

static bool is_settled(const uint64_t *settled, uint32_t index)
{
    return settled[index / WORD_BITS] >> index % WORD_BITS & 1;
}

/* A block is shared as its nearest shared holder is. Each block is passed at most twice. */
static uint32_t settle(struct blocks *blocks, uint64_t *settled, uint32_t index)
{
    uint32_t source = index;
    while (source != NO_INDEX && !blocks->sharings[source] && !is_settled(settled, source))
        source = blocks->all[source].holder;
    uint32_t sharing = source == NO_INDEX ? 0 : blocks->sharings[source];
    for (; index != source; index = blocks->all[index].holder) {
        settled[index / WORD_BITS] |= UINT64_C(1) << index % WORD_BITS;
        if (sharing) /* The pages of a heap that shares nothing stay untouched. */
            blocks->sharings[index] = sharing;
    }
    return sharing;
}

static void count_in(struct amount *amount, uint64_t bytes)
{
    amount->bytes += (int64_t)bytes;
    amount->blocks++;
}

void blocks_add_up(struct blocks *blocks, const struct routes *routes)
{
    uint64_t *settled = checked_calloc(blocks->count / WORD_BITS + 1, sizeof *settled);
    for (uint32_t index = 0; index < blocks->count; index++) {
        path_id path = routes->all.items[blocks_route(blocks, index)].path;
        uint64_t bytes = size_of(blocks, index);
        count_in(&routes->paths->all.items[path].own, bytes);
        uint32_t number = settle(blocks, settled, index);
        if (!number)
            continue;
        const struct sharing *sharing = blocks->sharing_keys.keys.items[number - 1].bytes;
        /* Folding may have taken the block above the place where the sharing starts. */
        path_id start = paths_leads_to(routes->paths, sharing->start, path) ? sharing->start : path;
        if (!paths_leads_to(routes->paths, sharing->other, path))
            count_in(paths_share(routes->paths, (struct share_key){path, start, sharing->other}),
                     bytes);
    }
    free(settled);
}
