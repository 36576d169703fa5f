#include "report/holders/blocks.h"

#include "base/compiler.h"

#include <stdlib.h>

enum { WORD_BITS = 64 };

void blocks_init(struct blocks *blocks, size_t limit)
{
    *blocks = (struct blocks){.all = checked_calloc(limit, sizeof *blocks->all),
                              .sharings = checked_calloc(limit, sizeof *blocks->sharings),
                              .siblings = checked_calloc(limit, sizeof *blocks->siblings),
                              .limit = limit};
}

void blocks_free(struct blocks *blocks)
{
    free(blocks->all);
    free(blocks->sharings);
    free(blocks->siblings);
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

static const struct sharing *sharing_numbered(const struct blocks *blocks, uint32_t number)
{
    return blocks->sharing_keys.keys.items[number - 1].bytes;
}

static void add_sharing(struct blocks *blocks, const struct paths *paths, struct sharing sharing,
                        uint32_t index)
{
    if (blocks->sharings[index]) {
        const struct sharing *known = sharing_numbered(blocks, blocks->sharings[index]);
        if (known->has_more || paths_leads_to(paths, known->other, sharing.other) ||
            paths_leads_to(paths, sharing.other, known->other))
            return;
        sharing = (struct sharing){known->start, known->other, true};
    }
    blocks->sharings[index] = key_table_add(&blocks->sharing_keys, &sharing, sizeof sharing) + 1;
}

void blocks_add_pointer(struct blocks *blocks, const struct routes *routes, uint32_t holder,
                        step_id id, uint32_t index)
{
    const struct step *step = &routes->steps.items[id];
    const struct route *from = &routes->all.items[step->from];
    struct sharing sharing = {routes->all.items[blocks_route(blocks, index)].path, step->path,
                              false};
    if (!paths_leads_to(routes->paths, sharing.other, sharing.start) &&
        !paths_leads_to(routes->paths, sharing.start, from->path)) {
        add_sharing(blocks, routes->paths, sharing, index);
    } else if (holder != NO_INDEX && from->path == sharing.start && from->shape.kind < SHAPE_NODE &&
               blocks->all[holder].holder != index) {
        uint32_t *siblings = blocks->siblings[holder].of;
        siblings[siblings[0] != 0] = index + 1;
    }
}

/* A list that runs through the entries of a table holds them all, though it points to only one. */
static void share_with_siblings(struct blocks *blocks)
{
    ARRAY(uint32_t) pending = {0};
    for (uint32_t first = 0; blocks->sharing_keys.keys.count && first < blocks->count; first++) {
        if (blocks->sharings[first])
            ARRAY_PUSH(&pending, first);
        while (pending.count) {
            uint32_t index = pending.items[--pending.count];
            for (size_t i = 0; i < COUNT_OF(blocks->siblings->of); i++) {
                uint32_t sibling = blocks->siblings[index].of[i] - 1;
                if (sibling == NO_INDEX || blocks->sharings[sibling])
                    continue;
                blocks->sharings[sibling] = blocks->sharings[index];
                ARRAY_PUSH(&pending, sibling);
            }
        }
    }
    free(pending.items);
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

/* A root of that name will do, since it holds nothing. */
static path_id path_of_others(struct paths *paths, const struct sharing *sharing)
{
    if (!sharing->has_more)
        return sharing->other;
    char *first = paths_text(paths, sharing->other), *name = checked_format("%s and others", first);
    path_id path = paths_child(paths, PATH_TOP, name);
    free(first);
    free(name);
    return path;
}

void blocks_add_up(struct blocks *blocks, const struct routes *routes)
{
    share_with_siblings(blocks);
    path_id *others = checked_calloc(blocks->sharing_keys.keys.count + 1, sizeof *others);
    uint64_t *settled = checked_calloc(blocks->count / WORD_BITS + 1, sizeof *settled);
    for (uint32_t index = 0; index < blocks->count; index++) {
        path_id path = routes->all.items[blocks_route(blocks, index)].path;
        uint64_t bytes = size_of(blocks, index);
        count_in(&routes->paths->all.items[path].own, bytes);
        uint32_t number = settle(blocks, settled, index);
        if (!number)
            continue;
        const struct sharing *sharing = sharing_numbered(blocks, number);
        others[number] = others[number] ?: path_of_others(routes->paths, sharing);
        /* Folding may have taken the block above the place where the sharing starts. */
        path_id start = paths_leads_to(routes->paths, sharing->start, path) ? sharing->start : path;
        if (!paths_leads_to(routes->paths, sharing->other, path))
            count_in(paths_share(routes->paths, (struct share_key){path, start, others[number]}),
                     bytes);
    }
    free(settled);
    free(others);
}
