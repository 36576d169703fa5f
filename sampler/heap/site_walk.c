#include "sampler/heap/site_walk.h"

#include "base/hash.h"
#include "base/numbers.h"
#include "base/os/os.h"
#include "sampler/heap/site_unloads.h"
#include "sampler/stack/table.h"
#include "sampler/stack/tree.h"
#include "sampler/stack/walk.h"

#include <string.h>
#include <sys/auxv.h>

_Static_assert((int)STACK_ID_BITS <= (int)SITE_ID_BITS && (int)STACK_UNSAMPLED_ID == SITE_NONE,
               "a site is a stack id");

/* How far a site reaches. Frames of the language's runtime are free, so that strdup or a string's
 * constructor hides nothing. Thin frames count less: in unoptimised code, nothing
 * is inlined, and a dozen thin templates may stand before the caller that matters. */
enum { FRAME_COST = 4, FP_FRAME_COST = 3, THIN_FRAME_COST = 1, SITE_BUDGET = 4 * FRAME_COST };

/* The paths through thin frames multiply. Once they have made this many sites, they count in full.
 */
enum { MOST_LONG_SITES = 16384 };
static atomic_uint long_sites;

static bool is_runtime(const struct module *module)
{
    const char *slash = strrchr(module->loader_name, '/');
    const char *name = slash ? slash + 1 : module->loader_name;
    return module->is_hprof || !strncmp(name, "libc.so", strlen("libc.so")) ||
           !strncmp(name, "libstdc++.so", strlen("libstdc++.so")) ||
           !strncmp(name, "libc++.so", strlen("libc++.so"));
}

static int cost_of(const struct frame *frame)
{
    enum { UNJUDGED, RUNTIME, OTHER };
    static _Atomic uint8_t kinds[MODULE_LIMIT];
    _Atomic uint8_t *kind = &kinds[frame->module];
    if (UNLIKELY(*kind == UNJUDGED))
        *kind = is_runtime(module_get(frame->module)) ? RUNTIME : OTHER;
    if (*kind == RUNTIME)
        return 0;
    if (frame->thin_offset)
        return THIN_FRAME_COST;
    return frame->kind == RULE_FROM_SP ? FRAME_COST : FP_FRAME_COST;
}

struct reach {
    int cost, own_frames;
    bool counts_in_full;
};

/* In a recursion all frames count in full: its paths multiply with each frame, and would swamp the
 * caches. */
static bool reaches_past(struct reach *reach, const struct frame *const *frames, size_t depth)
{
    const struct frame *frame = frames[depth - 1];
    if (frame->module == MODULE_NONE)
        return false;
    int cost = cost_of(frame);
    reach->cost += cost;
    reach->own_frames += cost > 0;
    for (size_t i = 0; cost && i < depth - 1; i++)
        reach->counts_in_full |=
            frames[i]->address - frames[i]->thin_offset == frame->address - frame->thin_offset;
    return (reach->counts_in_full ? reach->own_frames * FRAME_COST : reach->cost) < SITE_BUDGET;
}

struct site_walk {
    struct walk walk;
    struct position position;
    struct site_proof *proof;
    uintptr_t fp_slot; /* where position.fp was read; 0 while it is the call's own register */
    bool is_fp_proven;
};

static bool prove_slot(struct site_walk *site, uintptr_t address, site_slot kind)
{
    struct site_proof *proof = site->proof;
    size_t words = (address - site->walk.site->sp) / sizeof address;
    if (proof->slot_count == SITE_MAX_SLOTS || words > SITE_MAX_SLOT_WORDS)
        return false;
    uintptr_t held = *(const uintptr_t *)address - (kind ? site->walk.site->sp : 0);
    proof->slots[proof->slot_count++] = site_slot_make(words, held) | kind;
    return true;
}

static bool prove_fp(struct site_walk *site)
{
    if (site->is_fp_proven)
        return true;
    site->is_fp_proven = true;
    site->proof->needs_fp |= !site->fp_slot;
    return site->fp_slot ? prove_slot(site, site->fp_slot, SITE_SLOT_IS_RELATIVE)
                         : site->position.fp != 0;
}

/* Steps to the caller by a plain rule, and proves the step. */
static const struct frame *step(struct site_walk *site, const struct frame *frame)
{
    struct position outer = site->position;
    if (walk_step(&site->walk, frame, &outer) != WALK_STEPPED)
        return NULL;
    bool is_realigned = frame->kind == RULE_REALIGNED;
    uintptr_t fp = site->position.fp;
    /* Where assembly code has switched stacks, the tables may lead into a neighbour's memory, which
     * can be unmapped later. What lies there is no return address into known code. */
    const struct frame *caller = walk_frame(&site->walk, frame_table, outer.address);
    if (!caller || caller->module == MODULE_NONE || caller->kind == RULE_MISSING ||
        (frame->kind != RULE_FROM_SP && !prove_fp(site)) ||
        (is_realigned && !prove_slot(site, fp + frame->rule.cfa_offset, SITE_SLOT_IS_RELATIVE)) ||
        !prove_slot(site, outer.sp + frame->rule.return_offset, 0))
        return NULL;
    if (frame->rule.fp_offset != RULE_FP_UNCHANGED) {
        site->fp_slot = (is_realigned ? fp : outer.sp) + frame->rule.fp_offset;
        site->is_fp_proven = false;
    }
    site->position = outer;
    return caller;
}

/* Thousands of frames stand right under the root, and a search for one would miss the cache at each
 * of a dozen steps. */
static node_id outermost_node(const struct frame *frame)
{
    static struct own_table nodes; /* by frame id */
    if (frame->kind == RULE_ENTRY || frame->kind == RULE_NO_FRAME)
        return tree_child(NODE_COMPLETE, frame);
    /* The store pairs with the load. */
    _Atomic node_id *known = own_table_reach(&nodes, frame->id, sizeof *known);
    node_id node = known ? atomic_load_explicit(known, memory_order_acquire) : 0;
    if (!node)
        node = tree_child(NODE_TRUNCATED, frame);
    if (known)
        atomic_store_explicit(known, node, memory_order_release);
    return node;
}

static stack_id intern_in_tree(const struct frame *const *frames, size_t depth)
{
    node_id node = outermost_node(frames[depth - 1]);
    for (size_t left = depth - 1; left; left--)
        node = tree_child(node, frames[left - 1]);
    stack_id stack = tree_stack(node);
    return stack != STACK_OVERFLOW_ID ? stack : tree_add_innermost(frames, depth);
}

/* The tree costs dozens of cache misses for a stack, and this table one. An entry is a stack id
 * under the upper bits of its frames' hash, which with the index makes a match of 56 bits. */
static stack_id intern(const struct frame *const *frames, size_t depth)
{
    enum { RECENT_COUNT = 1 << 14 };
    static _Atomic uint64_t recent[RECENT_COUNT];
    uint64_t hash = 0;
    for (size_t i = 0; i < depth; i++)
        hash = hash_mix(hash + frames[i]->id);
    _Atomic uint64_t *entry = &recent[hash % RECENT_COUNT];
    /* Pairs with the store below. */
    uint64_t known = atomic_load_explicit(entry, memory_order_acquire);
    if (known && !((known ^ hash) >> STACK_ID_BITS))
        return known % STACK_ID_LIMIT;
    stack_id stack = intern_in_tree(frames, depth);
    atomic_store_explicit(entry, hash - hash % STACK_ID_LIMIT + stack, memory_order_release);
    return stack;
}

/* The run of readable pages from the top of the thread's own stack down to its deepest call. */
static _Thread_local struct readable_range own_stack;

static bool is_just_below(uintptr_t sp, uintptr_t address)
{
    return address - sp <= MIB;
}

static void learn_own_stack(uintptr_t sp)
{
    if (!own_stack.bytes) {
        /* libc puts a thread's variables at the top of its stack, and the kernel those bytes. */
        uintptr_t top = getauxval(AT_RANDOM);
        if (is_just_below(sp, (uintptr_t)&own_stack) && os_thread_id() != os_process_id())
            top = (uintptr_t)&own_stack;
        if (!is_just_below(sp, top))
            return;
        own_stack = (struct readable_range){align_down(top, os_page_bytes()), os_page_bytes()};
    }
    while (is_just_below(sp, own_stack.start) &&
           readable_extend(&own_stack, own_stack.start - 1, 1)) {
    }
}

/* A walk asks about any other page anew: false unwind tables lead off a fiber's top, where a guard
 * page may have been put since, even within the thread's own stack. */
static struct readable_range pages_in_use_at(uintptr_t sp)
{
    uintptr_t start = align_down(sp - 1, os_page_bytes());
    return (struct readable_range){start, align_up(sp, os_page_bytes()) - start};
}

site_id site_walk_find(const struct call_site *call, struct site_proof *proof)
{
    if (proof) {
        proof->slot_count = 0;
        proof->needs_fp = proof->may_cache = false;
    }
    if (!frames_prepare() || !tree_prepare())
        return SITE_NONE;
    struct site_walk site = {{.site = call}, walk_position_of_site(call), .proof = proof};
    const struct frame *frames[SITE_MAX_SLOTS + 1];
    const struct frame *frame = walk_frame(&site.walk, frame_table, site.position.address);
    bool is_loader = frame && site_unloads_mind_loader(frame);
    if (!frame || !proof)
        return SITE_NONE;
    site.walk.stack = pages_in_use_at(call->sp);
    size_t depth = 0;
    struct reach reach = {.counts_in_full = long_sites >= MOST_LONG_SITES};
    while (frame) {
        frames[depth++] = frame;
        proof->is_whole = !reaches_past(&reach, frames, depth) || frame->kind > RULE_REALIGNED;
        frame = proof->is_whole ? NULL : step(&site, frame);
    }
    learn_own_stack(call->sp);
    proof->own_stack_start = own_stack.start;
    proof->own_stack_bytes = own_stack.bytes;
    proof->may_cache = !is_loader;
    if (proof->may_cache)
        site_unloads_note_frames(frames, depth);
    stack_id first_new = stack_table_count(), stack = intern(frames, depth);
    if (stack >= first_new && reach.own_frames > SITE_BUDGET / FP_FRAME_COST + 1 &&
        ++long_sites == MOST_LONG_SITES)
        malloc_forget_sites();
    return stack;
}
