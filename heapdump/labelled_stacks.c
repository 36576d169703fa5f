#include "heapdump/labelled_stacks.h"

#include "base/hash.h"
#include "base/own_table.h"

/* A binary tree that branches on the bits of a pair's hash, so it needs no resizing. */
struct node {
    struct labelled_stack pair;
    atomic_uint children[2];
};

static struct own_table nodes;
static atomic_uint nodes_used = 1, root;
static atomic_bool has_lost_labels;

static struct node *node_at(uint32_t index)
{
    return own_table_at(&nodes, index, sizeof(struct node));
}

stack_key labelled_stacks_key(struct labelled_stack pair)
{
    if (LIKELY(!pair.labels))
        return pair.stack;
    atomic_uint *link = &root;
    unsigned fresh = 0;
    for (uint64_t bits = hash_mix((uint64_t)pair.labels << STACK_ID_BITS | pair.stack);;
         bits >>= 1) {
        /* Pairs with the exchange below. */
        unsigned index = atomic_load_explicit(link, memory_order_acquire);
        if (!index) {
            fresh = fresh
                        ?: own_table_add(&nodes, &nodes_used, LABELLED_STACKS_LIMIT,
                                         sizeof(struct node));
            if (!fresh) {
                has_lost_labels = true;
                return pair.stack;
            }
            node_at(fresh)->pair = pair;
            if (atomic_compare_exchange_strong(link, &index, fresh))
                return STACK_ID_LIMIT + fresh;
        }
        struct node *node = node_at(index);
        if (node->pair.stack == pair.stack && node->pair.labels == pair.labels)
            return STACK_ID_LIMIT + index;
        link = &node->children[bits & 1];
    }
}

struct labelled_stack labelled_stacks_read(stack_key key)
{
    return key < STACK_ID_LIMIT ? (struct labelled_stack){.stack = key}
                                : node_at(key - STACK_ID_LIMIT)->pair;
}

bool labelled_stacks_have_lost_labels(void)
{
    return has_lost_labels;
}
