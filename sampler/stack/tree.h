/* The inside of table.h, for this folder. A node is a frame under the node of its caller. The
 * children of a node form a binary tree that branches on the bits of their frame ids, so the table
 * needs no hashing or resizing, and takes only as much memory as it has nodes. */
#pragma once

#include "sampler/stack/frames.h"
#include "sampler/stack/stack_id.h"

typedef uint32_t node_id;

/* The roots. Whatever is added under NODE_OVERFLOW is NODE_OVERFLOW again. */
enum { NODE_COMPLETE, NODE_TRUNCATED, NODE_OVERFLOW, NODE_FIRST_CHILD };

struct node {
    frame_id frame;
    _Atomic node_id children; /* links are 0 while empty, and never change afterwards */
    _Atomic node_id siblings[2];
    _Atomic stack_id stack; /* 0 until a stack ends here */
    node_id parent;
};

extern HIDDEN struct own_table tree_nodes;

static inline struct node *tree_node(node_id id)
{
    return own_table_at(&tree_nodes, id, sizeof(struct node));
}

/* False when out of memory. The rest may be called only after true. */
bool tree_prepare(void);

/* Returns the parent itself for a call that is folded away, as table.h describes. */
node_id tree_add_child(node_id parent, frame_id frame);
stack_id tree_add_stack(node_id leaf);

/* For a stack that came out as STACK_OVERFLOW_ID: interns its innermost frames, which come leaf
 * first, in the room that is kept for this. */
stack_id tree_add_innermost(const struct frame *const *frames, size_t depth);

/* Interns a whole stack, leaf first, or as much of it as there is room for. */
stack_id tree_add_frames(node_id root, const struct frame *const *frames, size_t depth);

/* Follows the links to the frame's node and returns it, or 0 and the empty link where it goes. */
static inline node_id tree_search(node_id parent, frame_id frame, _Atomic node_id **link)
{
    *link = &tree_node(parent)->children;
    for (frame_id bits = frame;; bits >>= 1) {
        /* Pairs with tree_add_child. */
        node_id child = atomic_load_explicit(*link, memory_order_acquire);
        struct node *node = tree_node(child);
        /* Node 0 has no frame, so it matches none. */
        if (node->frame == frame || !child)
            return child;
        *link = &node->siblings[bits & 1];
    }
}

static inline node_id tree_child(node_id parent, const struct frame *frame)
{
    if (frame->hidden)
        return parent;
    _Atomic node_id *link = NULL;
    node_id child = tree_search(parent, frame->id, &link);
    return LIKELY(child) ? child : tree_add_child(parent, frame->id);
}

static inline stack_id tree_stack(node_id leaf)
{
    /* Pairs with tree_add_stack. */
    stack_id stack = atomic_load_explicit(&tree_node(leaf)->stack, memory_order_acquire);
    return LIKELY(stack) ? stack : tree_add_stack(leaf);
}

/* The innermost node of a stack that is more than a marker. */
node_id tree_leaf(stack_id stack);

struct tree_state {
    stack_id stack_count;
    bool has_folded_recursion, has_shortened_stacks;
};

struct tree_state tree_state(void);

/* Copies a stack's frames, leaf first and with its marker, and returns how many. */
size_t tree_frames(stack_id stack, frame_id frames[STACK_MAX_FRAMES]);
