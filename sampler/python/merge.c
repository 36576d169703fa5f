/* A merge walks both stacks in full, on a side stack. Allocations repeat their stacks, so they
 * first look in a cache, by a hash of the native stack and of all that the Python frames say. */
#include "sampler/python/merge.h"

#include "base/own_memory.h"
#include "base/side_stack.h"
#include "sampler/python/chain.h"
#include "sampler/python/functions.h"
#include "sampler/python/identity_memo.h"
#include "sampler/python/small_objects.h"
#include "sampler/python/stack_cache.h"
#include "sampler/stack/loss.h"
#include "sampler/stack/table.h"
#include "sampler/stack/tree.h"
#include "sampler/stack/walk.h"

#include <string.h>

/* What a native stack says about reading Python's frames */

struct approach {
    uint8_t is_known : 1;
    uint8_t interpreter : 5; /* its index plus one, or 0 */
    uint8_t is_wary : 1;     /* a signal may have interrupted the interpreter */
};

static struct own_table approaches; /* by stack id */

/* An interpreter with a frame on this stack cannot be unloaded meanwhile. Where the stack is cut
 * short, one that was loaded with the program will do. */
static uint8_t interpreter_in(module_id module, bool or_permanent)
{
    const struct python_interpreter *interpreter;
    for (uint8_t i = 0; (interpreter = python_interpreter_at(i)); i++) {
        if (interpreter->layout &&
            (interpreter->module == module ||
             (or_permanent && module_get(interpreter->module)->is_permanent)))
            return i + 1;
    }
    return 0;
}

static NOINLINE struct approach examine(stack_id native)
{
    struct approach approach = {.is_known = true};
    node_id node = native == STACK_TRUNCATED_ID ? NODE_TRUNCATED : tree_leaf(native);
    for (; node >= NODE_FIRST_CHILD; node = tree_node(node)->parent) {
        const struct frame *frame = frames_get(tree_node(node)->frame);
        approach.is_wary |= frame->kind == RULE_SIGNAL;
        if (!approach.interpreter)
            approach.interpreter = interpreter_in(frame->module, false);
    }
    if (node == NODE_TRUNCATED && !approach.interpreter) {
        approach.interpreter = interpreter_in(MODULE_NONE, true);
        approach.is_wary = true;
    }
    return approach;
}

static struct approach approach_of(stack_id native)
{
    _Atomic struct approach *known = own_table_find(&approaches, native, sizeof *known)
                                         ?: own_table_reach(&approaches, native, sizeof *known);
    if (!known)
        return examine(native);
    struct approach approach = atomic_load_explicit(known, memory_order_relaxed);
    if (!approach.is_known) {
        approach = examine(native);
        atomic_store_explicit(known, approach, memory_order_relaxed);
    }
    return approach;
}

/* The merge */

enum { MARKER_UNKNOWN = 0 };

struct merge {
    const struct python_interpreter *interpreter;
    bool is_wary;
    const struct call_site *site;
    const ucontext_t *context;
    stack_id stack;
};

struct python_stack {
    struct placed_frame {
        const struct frame *frame;
        uintptr_t marker;
    } frames[STACK_MAX_DEPTH];
    size_t depth;
    struct python_link last; /* of the last frame, which a recursion repeats */
};

static bool add_frame(struct python_stack *stack, struct python_reader *reader,
                      struct python_link link)
{
    struct python_code code;
    if (stack->depth == STACK_MAX_DEPTH)
        return true;
    if (stack->depth && link.address == stack->last.address &&
        link.instruction == stack->last.instruction) {
        stack->frames[stack->depth] =
            (struct placed_frame){stack->frames[stack->depth - 1].frame, MARKER_UNKNOWN};
        stack->depth++;
        return true;
    }
    if (!python_code_read(reader, link.address, &code))
        return false;
    stack->last = link;
    python_small_objects_check(&code);
    const struct frame *frame =
        python_frame_of(reader->interpreter->layout, &code, link.instruction);
    stack->frames[stack->depth++] = (struct placed_frame){frame, MARKER_UNKNOWN};
    return frame != NULL;
}

/* False if the frames are not whole. */
static bool read_python_stack(struct python_stack *stack, struct python_reader *reader)
{
    struct python_chain chain;
    size_t placed = stack->depth = 0;
    if (!python_chain_begin(&chain, reader, reader->interpreter->layout))
        return false;
    for (size_t step = 0; step < PYTHON_MAX_LINKS && placed < STACK_MAX_DEPTH; step++) {
        struct python_link link = python_chain_next(&chain);
        if (link.kind == PYTHON_LINK_END)
            return placed == stack->depth;
        if (link.kind == PYTHON_LINK_BROKEN ||
            (link.kind == PYTHON_LINK_FRAME && !add_frame(stack, reader, link)))
            return false;
        for (; link.kind == PYTHON_LINK_MARKER && placed < stack->depth; placed++)
            stack->frames[placed].marker = link.address;
    }
    return stack->depth == STACK_MAX_DEPTH;
}

/* Whether the native frame, which takes the stack from `sp` to `end`, runs the Python frame. */
static bool runs(const struct frame *native, uintptr_t sp, uintptr_t end, uintptr_t marker)
{
    if (marker == MARKER_UNKNOWN)
        return python_is_interpreter(native->address);
    return native->kind != RULE_SIGNAL && marker >= sp && marker < end;
}

/* Like tree_add_frames. Stacks are deep here, and most share their outer frames with the last one.
 * Whoever finds its path busy does without. */
static stack_id intern(node_id root, const struct frame *const *frames, size_t depth)
{
    static atomic_bool is_busy;
    static struct step {
        node_id parent, child;
        frame_id frame;
    } path[STACK_MAX_DEPTH];
    /* Pairs with the store below. */
    if (atomic_exchange_explicit(&is_busy, true, memory_order_acquire))
        return tree_add_frames(root, frames, depth);
    node_id node = root;
    for (size_t i = 0; i < depth; node = path[i++].child) {
        const struct frame *frame = frames[depth - 1 - i];
        if (path[i].parent != node || path[i].frame != frame->id)
            path[i] = (struct step){node, tree_child(node, frame), frame->id};
    }
    atomic_store_explicit(&is_busy, false, memory_order_release);
    stack_id stack = tree_stack(node);
    return stack != STACK_OVERFLOW_ID ? stack : tree_add_innermost(frames, depth);
}

/* Python frames whose marker the walk does not reach lie beyond its end. */
static stack_id interleave(const struct merge *merge, const struct python_stack *python)
{
    /* Saves a system call for each page. A walk that has to guess does not rely on it. */
    static _Thread_local struct readable_range known_stack;
    struct position position =
        merge->site ? walk_position_of_site(merge->site) : walk_position_of_context(merge->context);
    if (!readable_covers(&known_stack, position.sp, sizeof position.sp))
        known_stack = (struct readable_range){0};
    struct walk walk = {.stack = known_stack, .site = merge->site, .context = merge->context};
    const struct placed_frame *next = python->frames, *end = next + python->depth;
    const struct frame *frames[STACK_MAX_DEPTH];
    size_t depth = 0;
    enum walk_result result = WALK_STEPPED;
    while (result == WALK_STEPPED && depth < STACK_MAX_DEPTH) {
        const struct frame *frame = walk_frame(&walk, frame_table, position.address);
        if (!frame)
            return merge->stack;
        uintptr_t sp = position.sp;
        result = walk_step(&walk, frame, &position);
        while (next < end && depth < STACK_MAX_DEPTH && runs(frame, sp, position.sp, next->marker))
            frames[depth++] = next++->frame;
        if (depth < STACK_MAX_DEPTH)
            frames[depth++] = frame;
    }
    known_stack = walk.stack;
    bool is_complete = result == WALK_COMPLETE && next == end;
    while (next < end && depth < STACK_MAX_DEPTH)
        frames[depth++] = next++->frame;
    return intern(is_complete ? NODE_COMPLETE : NODE_TRUNCATED, frames, depth);
}

static void merge_in_full(void *argument)
{
    struct merge *merge = argument;
    uintptr_t checked_pages[PYTHON_CHECKED_PAGES];
    if (merge->is_wary)
        memset(checked_pages, 0, sizeof checked_pages);
    struct python_reader reader = {merge->interpreter, merge->is_wary ? checked_pages : NULL};
    struct python_stack python;
    if (!read_python_stack(&python, &reader) || !python.depth)
        return;
    merge->stack = interleave(merge, &python);
}

static stack_id merge_aside(struct merge merge)
{
    if (side_stack_is_current())
        merge_in_full(&merge);
    else
        stack_loss_try_aside(merge_in_full, &merge);
    return merge.stack;
}

/* The cache */

static void *_Atomic merged_stacks;

/* False if the thread has no Python frames. */
ALWAYS_INLINE bool hash_stacks(const struct python_layout *layout, const struct merge *merge,
                               struct python_memo *memo, uint64_t *result)
{
    struct python_reader reader = {merge->interpreter, NULL};
    struct python_chain chain;
    if (!python_chain_begin(&chain, &reader, layout))
        return false;
    uint64_t hash = merge->stack;
    for (size_t step = 0; step < PYTHON_MAX_LINKS; step++) {
        struct python_link link = python_chain_next(&chain);
        if (link.kind == PYTHON_LINK_END)
            break;
        if (link.kind == PYTHON_LINK_MARKER)
            hash = python_hash_pair(hash, link.address - merge->site->sp, 0);
        else if (link.kind == PYTHON_LINK_FRAME)
            hash = python_hash_pair(hash, python_memo_identity(memo, layout, link.address),
                                    (uint64_t)link.instruction);
        else if (link.kind != PYTHON_LINK_UNSTARTED_FRAME)
            return false;
    }
    *result = hash;
    return true;
}

static stack_id merge_by_cache(struct merge merge, struct python_memo *memo)
{
    uint64_t hash = 0;
    if (!PYTHON_WITH_LAYOUT(merge.interpreter, hash_stacks, &merge, memo, &hash))
        return merge.stack;
    struct python_stack_cache *cache =
        merged_stacks ?: own_memory_map_once(&merged_stacks, sizeof *cache);
    stack_id stack = cache ? python_cache_find(cache, hash) : STACK_UNSAMPLED_ID;
    if (stack != STACK_UNSAMPLED_ID)
        return stack;
    stack = merge_aside(merge);
    /* A shortened native stack stands for many. */
    if (cache && !stack_table_has_shortened_stacks())
        python_cache_add(cache, hash, stack);
    return stack;
}

stack_id python_merge(stack_id native, const struct call_site *site, const ucontext_t *context)
{
    if (native == STACK_OVERFLOW_ID) {
        if (!context)
            python_memo_count_capture();
        return native;
    }
    struct approach approach = approach_of(native);
    if (!approach.interpreter)
        return native;
    struct merge merge = {python_interpreter_at(approach.interpreter - 1U),
                          approach.is_wary || context, site, context, native};
    struct python_memo *memo = context ? NULL : python_memo_count_capture();
    return merge.is_wary ? merge_aside(merge) : merge_by_cache(merge, memo);
}
