#include "sampler/stack/allocator_leaf.h"

#include "base/allocator_functions.h"
#include "sampler/stack/eh_frame.h"
#include "sampler/stack/tree.h"
#include "sampler/stack/walk.h"

enum { MAX_OWN_DEPTH = 32 };

static const frame_id markers[CALL_COUNT] = {
    [CALL_MALLOC] = FRAME_MALLOC, [CALL_REALLOC] = FRAME_REALLOC, [CALL_FREE] = FRAME_FREE,
    [CALL_NEW] = FRAME_NEW,       [CALL_DELETE] = FRAME_DELETE,
};

static frame_id marker_of(const struct frame *frame)
{
    const struct module *module = module_get(frame->module);
    struct eh_frame_function function;
    if (!module || eh_frame_find(module, frame->address, &function) != EH_FRAME_FOUND)
        return FRAME_NONE;
    for (const struct allocator_function *listed = __start_allocator_functions;
         listed < __stop_allocator_functions; listed++) {
        if ((uintptr_t)listed->start == function.start)
            return markers[listed->call];
    }
    return FRAME_NONE;
}

/* The outermost function decides, since realloc also allocates and frees. */
static frame_id find_marker(const ucontext_t *context)
{
    struct walk walk = {.context = context};
    struct position position = walk_position_of_context(context);
    frame_id marker = FRAME_NONE;
    for (size_t depth = 0; depth < MAX_OWN_DEPTH; depth++) {
        const struct frame *frame = walk_frame(&walk, frame_table, position.address);
        if (!frame || !frame->hidden)
            break;
        marker = marker_of(frame) ?: marker;
        if (walk_step(&walk, frame, &position) != WALK_STEPPED)
            break;
    }
    return marker;
}

stack_id allocator_leaf_add(stack_id stack, const ucontext_t *context)
{
    frame_id marker = stack >= STACK_FIRST_CAPTURED_ID ? find_marker(context) : FRAME_NONE;
    if (marker == FRAME_NONE)
        return stack;
    stack_id with_leaf = tree_stack(tree_child(tree_leaf(stack), &(struct frame){.id = marker}));
    return with_leaf != STACK_OVERFLOW_ID ? with_leaf : stack;
}
