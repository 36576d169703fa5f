#include "sampler/stack/table.h"

#include "base/own_array.h"
#include "sampler/stack/tree.h"

enum { MAX_NODES = STACK_ID_LIMIT };

void *_Atomic tree_nodes;
static void *_Atomic leaves; /* the node of each stack id */
static atomic_size_t capacity;
static atomic_size_t nodes_used = NODE_FIRST_CHILD;
static atomic_size_t stacks_used = STACK_FIRST_CAPTURED_ID;

bool tree_prepare(void)
{
    size_t unset = 0;
    if (!capacity)
        atomic_compare_exchange_strong(&capacity, &unset,
                                       own_array_affordable(MAX_NODES, sizeof(struct node)));
    return own_array_map_once(&leaves, capacity * sizeof(node_id)) &&
           own_array_map_once(&tree_nodes, capacity * sizeof(struct node));
}

/* Returns 0 when none is left. */
static uint32_t take_index(atomic_size_t *used)
{
    size_t index = *used;
    while (index < capacity && !atomic_compare_exchange_weak(used, &index, index + 1)) {
    }
    return index < capacity ? (uint32_t)index : 0;
}

node_id tree_add_child(node_id parent, frame_id frame)
{
    struct node *nodes = tree_nodes;
    node_id fresh = parent == NODE_OVERFLOW ? 0 : take_index(&nodes_used);
    if (!fresh)
        return NODE_OVERFLOW;
    nodes[fresh].frame = frame;
    nodes[fresh].parent = parent;
    for (;;) {
        _Atomic node_id *link = NULL;
        node_id child = tree_search(nodes, parent, frame, &link);
        if (child)
            return child;
        /* Pairs with tree_search. */
        if (atomic_compare_exchange_strong_explicit(link, &child, fresh, memory_order_release,
                                                    memory_order_relaxed))
            return fresh;
    }
}

stack_id tree_add_stack(node_id leaf)
{
    if (leaf < NODE_FIRST_CHILD)
        return leaf == NODE_OVERFLOW ? STACK_OVERFLOW_ID : STACK_TRUNCATED_ID;
    stack_id fresh = take_index(&stacks_used), present = 0;
    if (!fresh)
        return STACK_OVERFLOW_ID;
    ((node_id *)leaves)[fresh] = leaf;
    /* Pairs with tree_stack. */
    bool won =
        atomic_compare_exchange_strong_explicit(&((struct node *)tree_nodes)[leaf].stack, &present,
                                                fresh, memory_order_acq_rel, memory_order_acquire);
    return won ? fresh : present;
}

stack_id stack_table_count(void)
{
    return (stack_id)stacks_used;
}

size_t tree_frames(stack_id stack, frame_id frames[STACK_MAX_FRAMES])
{
    static const frame_id markers[STACK_FIRST_CAPTURED_ID] = {
        [STACK_UNSAMPLED_ID] = FRAME_UNSAMPLED,
        [STACK_OVERFLOW_ID] = FRAME_OVERFLOW,
        [STACK_TRUNCATED_ID] = FRAME_TRUNCATED,
    };
    if (stack < STACK_FIRST_CAPTURED_ID) {
        frames[0] = markers[stack];
        return 1;
    }
    const struct node *nodes = tree_nodes;
    size_t depth = 0;
    node_id node = ((const node_id *)leaves)[stack];
    for (; node >= NODE_FIRST_CHILD && depth < STACK_MAX_DEPTH; node = nodes[node].parent)
        frames[depth++] = nodes[node].frame;
    if (node != NODE_COMPLETE)
        frames[depth++] = FRAME_TRUNCATED;
    return depth;
}

size_t stack_table_addresses(stack_id stack, uintptr_t *addresses, size_t limit)
{
    if (stack < STACK_FIRST_CAPTURED_ID)
        return 0;
    const struct node *nodes = tree_nodes;
    size_t depth = 0;
    node_id node = ((const node_id *)leaves)[stack];
    for (; node >= NODE_FIRST_CHILD && depth < limit; node = nodes[node].parent)
        addresses[depth++] = frames_get(nodes[node].frame)->address;
    return depth;
}

stack_id stack_table_push(stack_id callers, uintptr_t address)
{
    if (callers < STACK_FIRST_CAPTURED_ID && callers != STACK_TRUNCATED_ID)
        return callers;
    if (!frames_prepare() || !tree_prepare())
        return STACK_OVERFLOW_ID;
    const struct frame *frame = frames_find(frame_table, address);
    if (!frame || (frame->may_lapse && !frames_is_current(frame)))
        frame = frames_learn(address);
    if (!frame)
        return STACK_OVERFLOW_ID;
    node_id parent =
        callers == STACK_TRUNCATED_ID ? NODE_TRUNCATED : ((const node_id *)leaves)[callers];
    return tree_stack(tree_nodes, tree_child(tree_nodes, parent, frame));
}
