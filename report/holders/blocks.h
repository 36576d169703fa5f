/* Remembers each block's route and first holder, and adds the blocks up by path. */
#pragma once

#include "report/holders/routes.h"

struct block_record {
    uint32_t route_plus_one : ROUTE_BITS; /* 0 while it has none */
    uint32_t holder;                      /* NO_INDEX for a root */
    uint16_t bytes;                       /* UINT16_MAX if they are among the large sizes */
} __attribute__((packed));

/* A further pointer, as it bears on a block and on all that the block holds. */
struct sharing {
    path_id start, other;
    uint32_t has_more; /* than that one other holder */
};

struct blocks {
    struct block_record *all;
    uint32_t *sharings; /* For each block: a number in `sharing_keys` plus one, or 0 */
    /* For each block: further pointers within its own path, as numbers plus one. */
    struct siblings {
        uint32_t of[2];
    } * siblings;
    size_t count, limit;
    struct key_table sharing_keys, large_keys;
    ARRAY(uint64_t) large_sizes;
};

void blocks_init(struct blocks *blocks, size_t limit);
void blocks_free(struct blocks *blocks);

static inline bool blocks_has_route(const struct blocks *blocks, uint32_t index)
{
    return blocks->all[index].route_plus_one;
}

static inline route_id blocks_route(const struct blocks *blocks, uint32_t index)
{
    return blocks->all[index].route_plus_one - 1;
}

void blocks_add(struct blocks *blocks, uint32_t index, uint32_t holder, route_id route,
                uint64_t bytes);
/* Notes a second holder, unless the pointer leads back up its own path or stays within one
 * structure. The holder is NO_INDEX for a root. */
void blocks_add_pointer(struct blocks *blocks, const struct routes *routes, uint32_t holder,
                        step_id step, uint32_t index);

/* Fills in the paths' amounts and shares. */
void blocks_add_up(struct blocks *blocks, const struct routes *routes);
