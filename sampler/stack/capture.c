#include "sampler/stack/capture.h"

#include "sampler/python/interpreter.h"
#include "sampler/python/merge.h"
#include "sampler/stack/loss.h"
#include "sampler/stack/tree.h"
#include "sampler/stack/unwind_cache.h"
#include "sampler/stack/walk.h"

/* A walk of the whole stack, from either a site or a context. */
struct whole_walk {
    struct walk walk;
    struct position position;
    stack_id stack;
};

static struct whole_walk walk_from_site(const struct call_site *site)
{
    return (struct whole_walk){{.site = site}, walk_position_of_site(site), STACK_OVERFLOW_ID};
}

static struct whole_walk walk_from_context(const ucontext_t *context)
{
    return (struct whole_walk){
        {.context = context}, walk_position_of_context(context), STACK_OVERFLOW_ID};
}

static void intern_whole_stack(void *context)
{
    struct whole_walk *whole = context;
    if (!frames_prepare() || !tree_prepare())
        return;
    const struct frame *frames[STACK_MAX_DEPTH];
    size_t depth = 0;
    enum walk_result result = WALK_STEPPED;
    while (result == WALK_STEPPED && depth < STACK_MAX_DEPTH) {
        const struct frame *frame = walk_frame(&whole->walk, frame_table, whole->position.address);
        if (!frame)
            return;
        frames[depth++] = frame;
        result = walk_step(&whole->walk, frame, &whole->position);
    }
    whole->stack =
        tree_add_frames(result == WALK_COMPLETE ? NODE_COMPLETE : NODE_TRUNCATED, frames, depth);
}

static NOINLINE stack_id capture_without_cache(const struct call_site *site)
{
    struct whole_walk whole = walk_from_site(site);
    stack_loss_try_aside(intern_whole_stack, &whole);
    return whole.stack;
}

stack_id stack_capture_native(const struct call_site *site)
{
    stack_id stack = unwind_cache_capture(site);
    return LIKELY(stack != STACK_UNSAMPLED_ID) ? stack : capture_without_cache(site);
}

static stack_id with_python(stack_id native, const struct call_site *site,
                            const ucontext_t *context)
{
    return UNLIKELY(python_is_loaded) ? python_merge(native, site, context) : native;
}

stack_id stack_capture(const struct call_site *site)
{
    return with_python(stack_capture_native(site), site, NULL);
}

stack_id stack_capture_signal_native(const ucontext_t *context)
{
    stack_id stack = unwind_cache_capture_signal(context);
    if (LIKELY(stack != STACK_UNSAMPLED_ID))
        return stack;
    struct whole_walk whole = walk_from_context(context);
    stack_loss_try_aside(intern_whole_stack, &whole);
    return whole.stack;
}

stack_id stack_capture_signal(const ucontext_t *context)
{
    return with_python(stack_capture_signal_native(context), NULL, context);
}

static size_t copy_pcs(struct whole_walk *whole, size_t skip, void **pcs, size_t capacity)
{
    /* Ends a walk that junk has led into a circle of hidden frames. */
    size_t steps_left = skip + capacity + STACK_MAX_DEPTH;
    size_t count = 0;
    if (!frames_prepare())
        return 0;
    for (; count < capacity && steps_left; steps_left--) {
        const struct frame *frame = walk_frame(&whole->walk, frame_table, whole->position.address);
        if (!frame)
            break;
        bool is_exact = walk_is_interrupted(&whole->walk, &whole->position);
        if (!frame->hidden && skip)
            skip--;
        else if (!frame->hidden)
            pcs[count++] = (void *)(frame->address + !is_exact);
        if (walk_step(&whole->walk, frame, &whole->position) != WALK_STEPPED)
            break;
    }
    return count;
}

size_t stack_capture_pcs(const struct call_site *site, size_t skip, void **pcs, size_t capacity)
{
    struct whole_walk whole = walk_from_site(site);
    return copy_pcs(&whole, skip, pcs, capacity);
}

size_t stack_capture_signal_pcs(const ucontext_t *context, size_t skip, void **pcs, size_t capacity)
{
    struct whole_walk whole = walk_from_context(context);
    return copy_pcs(&whole, skip, pcs, capacity);
}
