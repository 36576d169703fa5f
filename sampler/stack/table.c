#include "sampler/stack/table.h"

#include "base/own_array.h"
#include "sampler/stack/tree.h"

enum { MAX_NODES = STACK_ID_LIMIT, RECURSION_SEARCH_DEPTH = 16 };

/* How much of the table may be in use for a node of each kind to be added, in sixteenths. */
enum share {
    SHARE_RECURSION = 2,
    SHARE_WHOLE_STACKS = 12,
    SHARE_SHORT_STACKS = 15,
    SHARE_ALL = 16,
};

void *_Atomic tree_nodes;
static void *_Atomic leaves; /* the node of each stack id */
static atomic_size_t capacity;
static atomic_size_t nodes_used = NODE_FIRST_CHILD;
static atomic_size_t stacks_used = STACK_FIRST_CAPTURED_ID;
static atomic_bool has_folded, has_shortened;

bool tree_prepare(void)
{
    size_t unset = 0;
    if (!capacity)
        atomic_compare_exchange_strong(&capacity, &unset,
                                       own_array_affordable(MAX_NODES, sizeof(struct node)));
    return own_array_map_once(&leaves, capacity * sizeof(node_id)) &&
           own_array_map_once(&tree_nodes, capacity * sizeof(struct node));
}

static size_t limit_of(enum share share)
{
    return capacity / SHARE_ALL * share;
}

/* Returns 0 when none is left. */
static uint32_t take_index(atomic_size_t *used, enum share share)
{
    size_t index = *used, limit = limit_of(share);
    while (index < limit && !atomic_compare_exchange_weak(used, &index, index + 1)) {
    }
    return index < limit ? (uint32_t)index : 0;
}

static node_id add_node(node_id parent, frame_id frame, enum share share)
{
    struct node *nodes = tree_nodes;
    node_id fresh = parent == NODE_OVERFLOW ? 0 : take_index(&nodes_used, share);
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

static bool is_recursive(node_id parent, frame_id frame)
{
    const struct node *nodes = tree_nodes;
    for (size_t depth = 0; depth < RECURSION_SEARCH_DEPTH && parent >= NODE_FIRST_CHILD; depth++) {
        if (nodes[parent].frame == frame)
            return true;
        parent = nodes[parent].parent;
    }
    return false;
}

/* Writes the line that all threads read only once. */
static void raise_flag(atomic_bool *flag)
{
    if (!*flag)
        *flag = true;
}

node_id tree_add_child(node_id parent, frame_id frame)
{
    if (nodes_used < limit_of(SHARE_RECURSION) || !is_recursive(parent, frame))
        return add_node(parent, frame, SHARE_WHOLE_STACKS);
    raise_flag(&has_folded);
    return parent;
}

static node_id add_short_stack(const struct frame *const *frames, size_t depth, enum share share)
{
    node_id node = NODE_TRUNCATED;
    while (depth--) {
        _Atomic node_id *link = NULL;
        node_id child = tree_search(tree_nodes, node, frames[depth]->id, &link);
        node = child ? child : add_node(node, frames[depth]->id, share);
    }
    return node;
}

stack_id tree_add_innermost(const struct frame *const *frames, size_t depth)
{
    const struct frame *shown[STACK_SHORT_DEPTH];
    size_t count = 0;
    for (size_t i = 0; i < depth && count < STACK_SHORT_DEPTH; i++) {
        if (!frames[i]->hidden)
            shown[count++] = frames[i];
    }
    if (!count)
        return STACK_OVERFLOW_ID;
    raise_flag(&has_shortened);
    node_id leaf = add_short_stack(shown, count, SHARE_SHORT_STACKS);
    if (leaf == NODE_OVERFLOW)
        leaf = add_short_stack(shown, 1, SHARE_ALL);
    return tree_stack(tree_nodes, leaf);
}

bool stack_table_has_folded_recursion(void)
{
    return has_folded;
}

bool stack_table_has_shortened_stacks(void)
{
    return has_shortened;
}

stack_id tree_add_stack(node_id leaf)
{
    if (leaf < NODE_FIRST_CHILD)
        return leaf == NODE_OVERFLOW ? STACK_OVERFLOW_ID : STACK_TRUNCATED_ID;
    stack_id fresh = take_index(&stacks_used, SHARE_ALL), present = 0;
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
    if (!frame || (frame->may_unload && !frames_is_current(frame)))
        frame = frames_learn(address);
    if (!frame)
        return STACK_OVERFLOW_ID;
    node_id parent =
        callers == STACK_TRUNCATED_ID ? NODE_TRUNCATED : ((const node_id *)leaves)[callers];
    stack_id stack = tree_stack(tree_nodes, tree_child(tree_nodes, parent, frame));
    return stack != STACK_OVERFLOW_ID ? stack : tree_add_innermost(&frame, 1);
}
