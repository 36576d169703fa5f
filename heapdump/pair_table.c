#include "heapdump/pair_table.h"

#include "base/hash.h"

#include <limits.h>

/* A binary tree that branches on the bits of a pair's hash, so it needs no resizing. */
struct node {
    struct pair pair;
    atomic_uint children[2];
};

static struct node *node_at(struct pair_table *table, uint32_t index)
{
    return own_table_at(&table->nodes, index, sizeof(struct node));
}

uint32_t pair_table_intern(struct pair_table *table, struct pair pair, size_t limit)
{
    atomic_uint *link = &table->root;
    unsigned fresh = 0;
    uint64_t word = (uint64_t)pair.second << sizeof pair.first * CHAR_BIT | pair.first;
    for (uint64_t bits = hash_mix(word);; bits >>= 1) {
        /* Pairs with the exchange below. */
        unsigned index = atomic_load_explicit(link, memory_order_acquire);
        if (!index) {
            if (!fresh)
                fresh =
                    own_table_add(&table->nodes, &table->nodes_used, limit, sizeof(struct node));
            if (!fresh)
                return 0;
            node_at(table, fresh)->pair = pair;
            if (atomic_compare_exchange_strong(link, &index, fresh))
                return fresh;
        }
        struct node *node = node_at(table, index);
        if (node->pair.first == pair.first && node->pair.second == pair.second)
            return index;
        link = &node->children[bits & 1];
    }
}

struct pair pair_table_read(struct pair_table *table, uint32_t number)
{
    return node_at(table, number)->pair;
}
