/* Numbers distinct pairs 1, 2, 3... Entries are never freed.
 * Lock-free: safe from any thread, in signal handlers and across fork. */
#pragma once

#include "base/own_table.h"

struct pair {
    uint32_t first, second;
};

/* Starts as PAIR_TABLE_EMPTY. */
struct pair_table {
    struct own_table nodes;
    atomic_uint nodes_used, root;
};

#define PAIR_TABLE_EMPTY \
    {                    \
        .nodes_used = 1  \
    }

/* Returns a number below `limit`, or 0 for a new pair that has no room. */
uint32_t pair_table_intern(struct pair_table *table, struct pair pair, size_t limit);
struct pair pair_table_read(struct pair_table *table, uint32_t number);
