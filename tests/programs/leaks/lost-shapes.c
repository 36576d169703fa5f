// leaks: 11111111 bytes in 8 blocks from leak_first_owner
// Two owners keep a block each and share a third; a later block points into the middle of a ring.
#include "case.h"

struct node {
    struct node *volatile links[2];
};

static struct node *volatile shared, *volatile ring_second;

static inline __attribute__((always_inline)) struct node *new_node(size_t size, void *a, void *b)
{
    struct node *node = calloc(1, size);
    node->links[0] = a;
    node->links[1] = b;
    return node;
}

HELPER void *new_leaf(size_t size)
{
    void *volatile leaf = calloc(1, size);
    return leaf;
}

NOINLINE void leak_first_owner(void)
{
    lose(new_node(100, new_leaf(1), shared));
}

NOINLINE void leak_second_owner(void)
{
    lose(new_node(1000, new_leaf(10), shared));
}

NOINLINE void leak_ring(void)
{
    struct node *first = new_node(10000, NULL, NULL);
    ring_second = new_node(100000, first, NULL);
    first->links[0] = ring_second;
}

NOINLINE void leak_ring_owner(void)
{
    lose(new_node(1000000, ring_second, NULL));
}

int main(void)
{
    shared = new_leaf(10000000);
    leak_first_owner();
    leak_second_owner();
    leak_ring();
    leak_ring_owner();
    shared = ring_second = NULL;
    scrub();
    return 0;
}
