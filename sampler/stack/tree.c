#include "sampler/stack/tree.h"

enum { MAX_NODES = STACK_ID_LIMIT, RECURSION_SEARCH_DEPTH = 16 };

/* How much of the table may be in use for a node of each kind to be added, in sixteenths. */
enum share {
    SHARE_RECURSION = 2,
    SHARE_WHOLE_STACKS = 12,
    SHARE_SHORT_STACKS = 15,
    SHARE_ALL = 16,
};

struct own_table tree_nodes;
static struct own_table leaves; /* the node of each stack id */
static atomic_size_t capacity;
static atomic_uint nodes_used = NODE_FIRST_CHILD;
static atomic_uint stacks_used = STACK_FIRST_CAPTURED_ID;
static atomic_bool has_folded, has_shortened;

bool tree_prepare(void)
{
    size_t unset = 0;
    if (!capacity)
        atomic_compare_exchange_strong(&capacity, &unset,
                                       own_table_affordable(MAX_NODES, sizeof(struct node)));
    return own_table_reach(&tree_nodes, NODE_COMPLETE, sizeof(struct node)) != NULL;
}

static size_t limit_of(enum share share)
{
    return capacity / SHARE_ALL * share;
}

static node_id *leaf_of(stack_id stack)
{
    return own_table_at(&leaves, stack, sizeof(node_id));
}

static node_id add_node(node_id parent, frame_id frame, enum share share)
{
    node_id fresh = parent == NODE_OVERFLOW ? 0
                                            : own_table_add(&tree_nodes, &nodes_used,
                                                            limit_of(share), sizeof(struct node));
    if (!fresh)
        return NODE_OVERFLOW;
    tree_node(fresh)->frame = frame;
    tree_node(fresh)->parent = parent;
    for (;;) {
        _Atomic node_id *link = NULL;
        node_id child = tree_search(parent, frame, &link);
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
    for (size_t depth = 0; depth < RECURSION_SEARCH_DEPTH && parent >= NODE_FIRST_CHILD; depth++) {
        if (tree_node(parent)->frame == frame)
            return true;
        parent = tree_node(parent)->parent;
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
        node_id child = tree_search(node, frames[depth]->id, &link);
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
    return tree_stack(leaf);
}

stack_id tree_add_frames(node_id root, const struct frame *const *frames, size_t depth)
{
    node_id node = root;
    for (size_t left = depth; left; left--)
        node = tree_child(node, frames[left - 1]);
    stack_id stack = tree_stack(node);
    return stack != STACK_OVERFLOW_ID ? stack : tree_add_innermost(frames, depth);
}

stack_id tree_add_stack(node_id leaf)
{
    if (leaf < NODE_FIRST_CHILD)
        return leaf == NODE_OVERFLOW ? STACK_OVERFLOW_ID : STACK_TRUNCATED_ID;
    stack_id fresh = own_table_add(&leaves, &stacks_used, limit_of(SHARE_ALL), sizeof leaf);
    stack_id present = 0;
    if (!fresh)
        return STACK_OVERFLOW_ID;
    *leaf_of(fresh) = leaf;
    /* Pairs with tree_stack. */
    bool won = atomic_compare_exchange_strong_explicit(&tree_node(leaf)->stack, &present, fresh,
                                                       memory_order_acq_rel, memory_order_acquire);
    return won ? fresh : present;
}

node_id tree_leaf(stack_id stack)
{
    return *leaf_of(stack);
}

struct tree_state tree_state(void)
{
    return (struct tree_state){stacks_used, has_folded, has_shortened};
}

size_t tree_frames(stack_id stack, frame_id frames[STACK_MAX_FRAMES])
{
    static const frame_id markers[STACK_FIRST_CAPTURED_ID] = {
        [STACK_UNSAMPLED_ID] = FRAME_UNSAMPLED,
        [STACK_OVERFLOW_ID] = FRAME_OVERFLOW,
        [STACK_TRUNCATED_ID] = FRAME_TRUNCATED,
        [STACK_INHERITED_ID] = FRAME_INHERITED,
    };
    if (stack < STACK_FIRST_CAPTURED_ID) {
        frames[0] = markers[stack];
        return 1;
    }
    size_t depth = 0;
    node_id node = *leaf_of(stack);
    for (; node >= NODE_FIRST_CHILD && depth < STACK_MAX_DEPTH; node = tree_node(node)->parent)
        frames[depth++] = tree_node(node)->frame;
    if (node != NODE_COMPLETE)
        frames[depth++] = FRAME_TRUNCATED;
    return depth;
}
