#include "sampler/stack/table.h"

#include "sampler/stack/tree.h"

stack_id stack_table_count(void)
{
    return tree_state().stack_count;
}

bool stack_table_has_folded_recursion(void)
{
    return tree_state().has_folded_recursion;
}

bool stack_table_has_shortened_stacks(void)
{
    return tree_state().has_shortened_stacks;
}

size_t stack_table_addresses(stack_id stack, uintptr_t *addresses, size_t limit)
{
    if (stack < STACK_FIRST_CAPTURED_ID)
        return 0;
    size_t depth = 0;
    node_id node = tree_leaf(stack);
    for (; node >= NODE_FIRST_CHILD && depth < limit; node = tree_node(node)->parent) {
        const struct frame *frame = frames_get(tree_node(node)->frame);
        if (!frame->is_python)
            addresses[depth++] = frame->address;
    }
    return depth;
}

const struct frame *stack_table_python_frame(stack_id stack)
{
    if (stack < STACK_FIRST_CAPTURED_ID)
        return NULL;
    for (node_id node = tree_leaf(stack); node >= NODE_FIRST_CHILD;
         node = tree_node(node)->parent) {
        const struct frame *frame = frames_get(tree_node(node)->frame);
        if (frame->is_python)
            return frame;
    }
    return NULL;
}

static const struct frame *frame_at(uintptr_t address)
{
    if (!frames_prepare() || !tree_prepare())
        return NULL;
    const struct frame *frame = frames_find(frame_table, address);
    return frame && (!frame->may_unload || frames_is_current(frame)) ? frame
                                                                     : frames_learn(address);
}

static stack_id add_leaf(node_id parent, const struct frame *frame)
{
    stack_id stack = tree_stack(tree_child(parent, frame));
    return stack != STACK_OVERFLOW_ID ? stack : tree_add_innermost(&frame, 1);
}

stack_id stack_table_push(stack_id callers, uintptr_t address)
{
    if (callers < STACK_FIRST_CAPTURED_ID && callers != STACK_TRUNCATED_ID)
        return callers;
    const struct frame *frame = frame_at(address);
    if (!frame)
        return STACK_OVERFLOW_ID;
    return add_leaf(callers == STACK_TRUNCATED_ID ? NODE_TRUNCATED : tree_leaf(callers), frame);
}

stack_id stack_table_root(uintptr_t address)
{
    const struct frame *frame = frame_at(address);
    return frame ? add_leaf(NODE_COMPLETE, frame) : STACK_OVERFLOW_ID;
}
