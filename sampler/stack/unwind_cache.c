/* A walk depends on nothing but the position where it starts and the stack slots that it reads.
 * An unwind cache keeps both for each frame of the last stack. When a new walk arrives at one of
 * those positions and the slots beyond it still hold the same words, the rest of the stack is the
 * same and its node is known. Comparing slots takes independent loads, and no lookups. Before any
 * of that, its path cache may know the whole stack.
 *
 * Where assembly code has switched stacks, the tables can lead a walk into a neighbour's memory,
 * which may be unmapped later. So slots are read unchecked only if their walk reached a known entry
 * point without leaving one run of readable pages, and never after a signal, which may come in the
 * middle of a switch.
 *
 * A cache is right whichever thread used it last. So a thread takes one from a pool for each
 * capture, the same as last time if it is free, and an ended thread leaves nothing behind. */
#include "sampler/stack/unwind_cache.h"

#include "base/numbers.h"
#include "base/os/os.h"
#include "base/os/tasks.h"
#include "base/own_memory.h"
#include "sampler/stack/path_cache.h"
#include "sampler/stack/table.h"
#include "sampler/stack/tree.h"
#include "sampler/stack/walk.h"

enum { POOL_SIZE = 256, FIRST_CHOICES = 8, MAX_SLOTS_PER_FRAME = 3 };

#define MAX_STACK_BYTES (16 * MIB) /* in use; larger ones are only slower to capture */

/* A frame of the last stack. The first entry is a sentinel, outside the outermost frame. */
struct entry {
    struct position position;
    struct slot *slots_end; /* the slots before this are read from this frame outwards */
    node_id node;
    /* The nearest entry from here outwards that enters a module which may be unloaded, or 0. */
    uint16_t unloadable_entry;
    bool needs_fp; /* whether the walk from here outwards depends on position.fp */
    const struct frame *frame;
};

/* A frame of the new stack. */
struct step {
    struct position position;
    const struct frame *frame;
};

struct unwind_cache {
    uintptr_t site_fp; /* the register, copied here so that it can be checked like a slot */
    struct walk walk;
    const void *thread; /* whose stack walk.stack is */
    bool lacks_entry;   /* the last stack did not reach an entry point */
    bool is_doubtful;   /* that, or it went on into another stack */
    struct entry *innermost;
    struct entry entries[1 + STACK_MAX_DEPTH];
    struct step steps[STACK_MAX_DEPTH];
    struct slot slots[STACK_MAX_DEPTH * MAX_SLOTS_PER_FRAME + 1];
    struct path_cache *paths; /* NULL until a stack has come twice */
};

/* A cache that another thread held at a fork stays taken in the child. */
static struct pool_slot {
    _Alignas(CACHE_LINE_BYTES) atomic_bool taken;
    void *_Atomic cache;
} pool[POOL_SIZE];

static _Thread_local struct pool_slot *last_taken;

ALWAYS_INLINE bool try_take(struct pool_slot *pool_slot)
{
    /* A signal handler that comes between the load and the store has given the cache back by then.
     */
    if (tasks_never_had_threads() &&
        !atomic_load_explicit(&pool_slot->taken, memory_order_relaxed)) {
        atomic_store_explicit(&pool_slot->taken, true, memory_order_relaxed);
        atomic_signal_fence(memory_order_seq_cst);
        return true;
    }
    /* Pairs with give_back. */
    return !atomic_exchange_explicit(&pool_slot->taken, true, memory_order_acquire);
}

static void give_back(struct pool_slot *pool_slot)
{
    /* Pairs with try_take. */
    atomic_store_explicit(&pool_slot->taken, false, memory_order_release);
}

static bool prepare(struct pool_slot *pool_slot)
{
    if (pool_slot->cache)
        return true;
    if (!frames_prepare() || !tree_prepare() ||
        !own_memory_map_once(&pool_slot->cache, sizeof(struct unwind_cache)))
        return false;
    struct unwind_cache *cache = pool_slot->cache;
    cache->entries[0] = (struct entry){.position.sp = UINTPTR_MAX, .slots_end = cache->slots};
    cache->innermost = cache->entries;
    return true;
}

/* Threads start at one of a few caches, and move on only when they find it taken. So hardly more
 * caches get used than threads run at once. */
static NOINLINE struct pool_slot *take_another(void)
{
    size_t first = last_taken ? (size_t)(last_taken - pool) + 1 : os_cpu_number() % FIRST_CHOICES;
    for (size_t i = 0; i < POOL_SIZE; i++) {
        struct pool_slot *pool_slot = &pool[(first + i) % POOL_SIZE];
        if (!try_take(pool_slot))
            continue;
        if (prepare(pool_slot))
            return last_taken = pool_slot;
        give_back(pool_slot);
        break;
    }
    return NULL;
}

ALWAYS_INLINE bool has_changed(struct unwind_cache *cache, const struct slot *slot, bool is_wary)
{
    return (is_wary &&
            !readable_check(&cache->walk.stack, (uintptr_t)slot->address, sizeof *slot->address)) ||
           *slot->address != slot->word;
}

/* Compares from the inside outwards, so it reads only what a real walk would. Returns the end of
 * the slots that may still be right, which is NULL if all are. */
ALWAYS_INLINE const struct slot *find_changed_slot(struct unwind_cache *cache,
                                                   const struct slot *end, bool is_wary)
{
#pragma GCC unroll 8
    for (const struct slot *slot = end; slot != cache->slots; slot--) {
        if (UNLIKELY(has_changed(cache, slot - 1, is_wary)))
            return slot - 1;
    }
    return NULL;
}

static NOINLINE const struct slot *find_changed_slot_warily(struct unwind_cache *cache,
                                                            const struct slot *end)
{
    return find_changed_slot(cache, end, true);
}

static NOINLINE bool modules_are_current(const struct unwind_cache *cache,
                                         const struct entry *entry)
{
    for (size_t index = entry->unloadable_entry; index;
         index = cache->entries[index - 1].unloadable_entry) {
        if (!frames_is_current(cache->entries[index].frame))
            return false;
    }
    return true;
}

/* Whether the stack from this position outwards is that of *entry. Moves *entry outwards past the
 * entries that can no longer match. */
ALWAYS_INLINE bool joins(struct unwind_cache *cache, struct entry **entry, struct position position,
                         size_t depth)
{
    struct entry *candidate = *entry;
    while (candidate->position.sp < position.sp)
        candidate--;
    *entry = candidate;
    if (candidate->position.sp != position.sp || candidate->position.address != position.address ||
        (candidate->needs_fp && candidate->position.fp != position.fp))
        return false;
    const struct slot *changed = UNLIKELY(cache->is_doubtful || !cache->walk.site)
                                     ? find_changed_slot_warily(cache, candidate->slots_end)
                                     : find_changed_slot(cache, candidate->slots_end, false);
    if (changed) {
        while (candidate->slots_end > changed)
            candidate--;
        *entry = candidate;
        return false;
    }
    if (UNLIKELY(candidate == cache->entries ||
                 candidate + depth > cache->entries + STACK_MAX_DEPTH ||
                 (candidate->unloadable_entry && !modules_are_current(cache, candidate)))) {
        *entry = cache->entries;
        return false;
    }
    return true;
}

ALWAYS_INLINE struct slot *note_slot(struct slot *slot, uintptr_t address)
{
    *slot = (struct slot){(const uintptr_t *)address, *(const uintptr_t *)address};
    return slot + 1;
}

/* Notes the slots that the step from `entry` to the one before it read, the first one read last. */
ALWAYS_INLINE void note_slots(struct entry *entry)
{
    const struct entry *outer = entry - 1;
    const struct frame *frame = entry->frame;
    uintptr_t cfa = outer->position.sp;
    struct slot *slot = note_slot(outer->slots_end, cfa + frame->rule.return_offset);
    bool needs_fp = outer->needs_fp;
    if (needs_fp && frame->rule.fp_offset != RULE_FP_UNCHANGED) {
        uintptr_t base = frame->kind == RULE_REALIGNED ? entry->position.fp : cfa;
        slot = note_slot(slot, base + frame->rule.fp_offset);
        needs_fp = false;
    }
    if (UNLIKELY(frame->kind != RULE_FROM_SP)) {
        needs_fp = true;
        if (frame->kind == RULE_REALIGNED)
            slot = note_slot(slot, entry->position.fp + frame->rule.cfa_offset);
    }
    entry->needs_fp = needs_fp;
    entry->slots_end = slot;
}

ALWAYS_INLINE struct entry *push(struct unwind_cache *cache, struct entry *outer,
                                 const struct step *step, node_id node)
{
    struct entry *entry = outer + 1;
    entry->position = step->position;
    entry->frame = step->frame;
    entry->node = node;
    entry->unloadable_entry = outer->unloadable_entry;
    if (UNLIKELY(step->frame->may_unload) &&
        (!outer->unloadable_entry ||
         cache->entries[outer->unloadable_entry].frame->module != step->frame->module))
        entry->unloadable_entry = (uint16_t)(entry - cache->entries);
    return entry;
}

/* Interns the new steps, outermost first, under the entry. They become entries up to the first
 * whose step is more than slots at fixed offsets. */
ALWAYS_INLINE stack_id intern(struct unwind_cache *cache, struct entry *entry, node_id node,
                              const struct step *step)
{
    if (entry != cache->entries) {
        for (; step != cache->steps && step[-1].frame->kind <= RULE_REALIGNED; step--) {
            node = tree_child(node, step[-1].frame);
            entry = push(cache, entry, step - 1, node);
            note_slots(entry);
        }
    }
    cache->innermost = entry;
    for (; step != cache->steps; step--)
        node = tree_child(node, step[-1].frame);
    return tree_stack(node);
}

/* For a walk that ended without joining the last stack. */
static NOINLINE stack_id intern_from_root(struct unwind_cache *cache, const struct step *end,
                                          enum walk_result result)
{
    node_id node = result == WALK_COMPLETE ? NODE_COMPLETE : NODE_TRUNCATED;
    struct entry *entry = cache->entries;
    const struct frame *outermost = end[-1].frame;
    /* A return address of zero is what any fresh page holds. */
    cache->lacks_entry = result == WALK_TRUNCATED || outermost->address == walk_address_of_call(0);
    /* Fibers that were started by assembly code end in a failed guess, each time the same. The
     * guess for an interrupted frame depends on more than its position. */
    if (result == WALK_COMPLETE || (result == WALK_TRUNCATED && outermost->kind == RULE_MISSING &&
                                    !walk_is_interrupted(&cache->walk, &end[-1].position))) {
        node = tree_child(node, outermost);
        entry = push(cache, entry, --end, node);
        entry->slots_end = cache->slots;
        entry->needs_fp = result != WALK_COMPLETE;
    }
    return intern(cache, entry, node, end);
}

ALWAYS_INLINE stack_id walk_and_intern(struct unwind_cache *cache, struct position position)
{
    struct frame_table *table = atomic_load_explicit(&frame_table, memory_order_relaxed);
    struct entry *entry = cache->innermost;
    struct step *step = cache->steps;
    while (!joins(cache, &entry, position, (size_t)(step - cache->steps))) {
        if (UNLIKELY(step == cache->steps + STACK_MAX_DEPTH))
            return intern_from_root(cache, step, WALK_STEPPED);
        const struct frame *frame = walk_frame(&cache->walk, table, position.address);
        if (UNLIKELY(!frame))
            return STACK_OVERFLOW_ID;
        *step++ = (struct step){position, frame};
        if (LIKELY(walk_step_quickly(&cache->walk, frame, &position)))
            continue;
        /* A copy, so that the position can stay in registers. */
        struct position outer = position;
        enum walk_result result = walk_step_slowly(&cache->walk, frame, &outer);
        if (result != WALK_STEPPED)
            return intern_from_root(cache, step, result);
        position = outer;
    }
    return intern(cache, entry, entry->node, step);
}

/* For a stack that the table has no room for. */
static NOINLINE stack_id intern_innermost(struct unwind_cache *cache, struct position position)
{
    const struct frame *frames[STACK_SHORT_DEPTH];
    size_t depth = 0;
    while (depth < STACK_SHORT_DEPTH) {
        const struct frame *frame = walk_frame(&cache->walk, frame_table, position.address);
        if (!frame)
            break;
        frames[depth++] = frame;
        if (walk_step(&cache->walk, frame, &position) != WALK_STEPPED)
            break;
    }
    return tree_add_innermost(frames, depth);
}

static struct path_key key_of_site(const struct call_site *site)
{
    return (struct path_key){site->sp, site->pc};
}

/* Possible if the entries reach all the way in, so that their slots prove the whole stack. */
static NOINLINE void remember_path(struct unwind_cache *cache, const struct call_site *site,
                                   stack_id stack)
{
    const struct entry *entry = cache->innermost;
    if (entry->position.sp != site->sp || entry->position.address != walk_address_of_call(site->pc))
        return;
    struct slot *end = entry->slots_end;
    if (entry->needs_fp)
        end = note_slot(end, (uintptr_t)&cache->site_fp);
    struct path_proof proof = {.slots = cache->slots, .slot_count = (size_t)(end - cache->slots)};
    for (size_t index = entry->unloadable_entry; index;
         index = cache->entries[index - 1].unloadable_entry) {
        if (proof.unloadable_count == PATH_MAX_UNLOADABLE_FRAMES)
            return;
        proof.unloadable[proof.unloadable_count++] = cache->entries[index].frame;
    }
    path_cache_add(&cache->paths, key_of_site(site), &proof, stack);
}

/* Such a stack is seldom new to the table, though it may never come again. */
static bool has_folded_call(const struct unwind_cache *cache)
{
    if (!stack_table_has_folded_recursion())
        return false;
    for (const struct entry *entry = cache->innermost; entry > cache->entries + 1; entry--) {
        if (entry->node == entry[-1].node && !entry->frame->hidden)
            return true;
    }
    return false;
}

static void begin_walk(struct unwind_cache *cache, const struct call_site *site,
                       const ucontext_t *context)
{
    cache->walk = (struct walk){.stack = cache->walk.stack, .site = site, .context = context};
}

/* A guard page, or any other gap, lies between a thread's stack and whatever is below it. */
static bool entries_are_on_one_stack(struct unwind_cache *cache)
{
    if (cache->innermost <= cache->entries + 1)
        return true;
    uintptr_t inner = cache->innermost->position.sp;
    size_t bytes = cache->entries[1].position.sp - inner;
    /* A CPU sample starts with no page known, and must not probe all of a large frame each time. */
    if (!cache->walk.site)
        return readable_covers(&cache->walk.stack, inner, bytes);
    return bytes <= MAX_STACK_BYTES && readable_check(&cache->walk.stack, inner, bytes);
}

/* From either a site or a context. */
static stack_id capture_by_walking(struct unwind_cache *cache, const struct call_site *site,
                                   const ucontext_t *context)
{
    struct position start = site ? walk_position_of_site(site) : walk_position_of_context(context);
    stack_id first_new = stack_table_count();
    begin_walk(cache, site, context);
    stack_id stack = walk_and_intern(cache, start);
    cache->is_doubtful = cache->lacks_entry || !entries_are_on_one_stack(cache);
    if (UNLIKELY(stack == STACK_OVERFLOW_ID)) {
        begin_walk(cache, site, context);
        return intern_innermost(cache, start);
    }
    /* Many stacks occur only once. */
    if (site && !cache->is_doubtful && stack < first_new && !has_folded_call(cache))
        remember_path(cache, site, stack);
    return stack;
}

static NOINLINE stack_id capture_unknown_stack(struct unwind_cache *cache,
                                               const struct call_site *site)
{
    if (UNLIKELY(cache->thread != &last_taken)) {
        cache->thread = &last_taken;
        cache->walk.stack = (struct readable_range){0};
    }
    stack_id stack = capture_by_walking(cache, site, NULL);
    if (UNLIKELY(cache->is_doubtful))
        cache->walk.stack = (struct readable_range){0};
    return stack;
}

ALWAYS_INLINE struct pool_slot *take_cache(void)
{
    struct pool_slot *pool_slot = last_taken;
    return LIKELY(pool_slot && try_take(pool_slot)) ? pool_slot : take_another();
}

/* A known stack costs about 50 instructions, and 4 more for each frame. */
stack_id unwind_cache_capture(const struct call_site *site)
{
    struct pool_slot *pool_slot = take_cache();
    if (UNLIKELY(!pool_slot))
        return STACK_UNSAMPLED_ID;
    struct unwind_cache *cache = atomic_load_explicit(&pool_slot->cache, memory_order_relaxed);
    cache->site_fp = site->fp;
    stack_id stack = LIKELY(cache->paths) ? path_cache_find(cache->paths, key_of_site(site))
                                          : STACK_UNSAMPLED_ID;
    if (UNLIKELY(stack == STACK_UNSAMPLED_ID))
        stack = capture_unknown_stack(cache, site);
    give_back(pool_slot);
    return stack;
}

stack_id unwind_cache_capture_signal(const ucontext_t *context)
{
    struct pool_slot *pool_slot = take_cache();
    if (!pool_slot)
        return STACK_UNSAMPLED_ID;
    struct unwind_cache *cache = atomic_load_explicit(&pool_slot->cache, memory_order_relaxed);
    struct readable_range found = cache->walk.stack;
    cache->walk.stack = (struct readable_range){0};
    stack_id stack = capture_by_walking(cache, NULL, context);
    cache->walk.stack = found;
    give_back(pool_slot);
    return stack;
}
