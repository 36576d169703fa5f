#include "sampler/stack/allocator_leaf.h"

#include "base/allocator_functions.h"
#include "base/lookup.h"
#include "sampler/stack/eh_frame.h"
#include "sampler/stack/tree.h"
#include "sampler/stack/walk.h"

enum { MAX_OWN_DEPTH = 32, MAX_LIBC_DEPTH = 3 };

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

/* What the allocator itself has called, such as memset or madvise. Innermost first. */
struct libc_frames {
    const struct frame *frames[MAX_LIBC_DEPTH];
    size_t count;
};

static bool is_in_libc(const struct frame *frame)
{
    const struct module *module = module_get(frame->module);
    return module && (module->is_vdso || lookup_is_in_libc(frame->address));
}

/* The outermost function decides, since realloc also allocates and frees. */
static frame_id find_marker(const ucontext_t *context, struct libc_frames *called)
{
    struct walk walk = {.context = context};
    struct position position = walk_position_of_context(context);
    frame_id marker = FRAME_NONE;
    for (size_t depth = 0; depth < MAX_OWN_DEPTH; depth++) {
        const struct frame *frame = walk_frame(&walk, frame_table, position.address);
        if (frame && frame->hidden)
            marker = marker_of(frame) ?: marker;
        else if (frame && depth == called->count && depth < MAX_LIBC_DEPTH && is_in_libc(frame))
            called->frames[called->count++] = frame;
        else
            break;
        if (walk_step(&walk, frame, &position) != WALK_STEPPED)
            break;
    }
    return marker;
}

stack_id allocator_leaf_add(stack_id stack, const ucontext_t *context)
{
    struct libc_frames called = {0};
    frame_id marker = stack >= STACK_FIRST_CAPTURED_ID ? find_marker(context, &called) : FRAME_NONE;
    if (marker == FRAME_NONE)
        return stack;
    node_id node = tree_leaf(stack);
    for (size_t i = 0; i < called.count; i++, node = tree_node(node)->parent) {
        if (tree_node(node)->frame != called.frames[i]->id)
            return stack;
    }
    node = tree_child(node, &(struct frame){.id = marker});
    while (called.count)
        node = tree_child(node, called.frames[--called.count]);
    stack_id with_marker = tree_stack(node);
    return with_marker != STACK_OVERFLOW_ID ? with_marker : stack;
}

bool allocator_leaf_allocates(stack_id stack)
{
    frame_id leaf =
        stack >= STACK_FIRST_CAPTURED_ID ? tree_node(tree_leaf(stack))->frame : FRAME_NONE;
    return leaf == FRAME_MALLOC || leaf == FRAME_NEW;
}
