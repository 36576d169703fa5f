/* A walk depends on nothing but the position where it starts and the stack slots that it reads.
 * A memo keeps both for each frame of the last stack. When a new walk arrives at one of those
 * positions and the slots beyond it still hold the same words, the rest of the stack is the same
 * and its node is known. Comparing slots takes independent loads, and no lookups.
 * Before any of that, the memo's path cache may know the whole stack.
 *
 * Where assembly code has switched stacks, the tables can lead a walk into a neighbour's memory,
 * which may be unmapped later. So slots are read unchecked only if their walk reached a known entry
 * point, and never after a signal, which may come in the middle of a switch.
 *
 * A memo is right whichever thread used it last. Threads borrow one from a fixed pool for each
 * capture and come back to the same one, and an ended thread leaves nothing behind. */
#include "sampler/stack/memo.h"

#include "base/os/os.h"
#include "base/own_array.h"
#include "sampler/stack/path_cache.h"
#include "sampler/stack/tree.h"
#include "sampler/stack/walk.h"

#include <sys/single_threaded.h>

enum { MEMO_COUNT = 256, FIRST_CHOICES = 8, MAX_SLOTS_PER_FRAME = 3 };

/* A frame of the last stack. The first entry is a sentinel, outside the outermost frame. */
struct entry {
    struct position position;
    struct slot *slots_end; /* the slots before this are read from this frame outwards */
    node_id node;
    /* The nearest entry from here outwards that enters a module which may be unloaded, or 0. */
    uint16_t lapsing_entry;
    bool needs_fp; /* whether the walk from here outwards depends on position.fp */
    const struct frame *frame;
};

/* A frame of the new stack. */
struct step {
    struct position position;
    const struct frame *frame;
};

struct memo {
    uintptr_t site_fp; /* the register, copied here so that it can be checked like a slot */
    struct walk walk;
    const void *thread; /* whose stack walk.stack is */
    bool is_doubtful;   /* the last stack did not reach an entry point */
    struct entry *innermost;
    struct entry entries[1 + STACK_MAX_DEPTH];
    struct step steps[STACK_MAX_DEPTH];
    struct slot slots[STACK_MAX_DEPTH * MAX_SLOTS_PER_FRAME + 1];
    struct path_cache paths;
};

/* A memo that another thread held at a fork stays taken in the child. */
static struct loan {
    _Alignas(CACHE_LINE_BYTES) atomic_bool taken;
    void *_Atomic memo;
} loans[MEMO_COUNT];

static _Thread_local struct loan *last_loan;

ALWAYS_INLINE bool try_borrow(struct loan *loan)
{
    /* A signal handler that comes between the load and the store has given the memo back by then.
     */
    if (__libc_single_threaded && !atomic_load_explicit(&loan->taken, memory_order_relaxed)) {
        atomic_store_explicit(&loan->taken, true, memory_order_relaxed);
        atomic_signal_fence(memory_order_seq_cst);
        return true;
    }
    /* Pairs with give_back. */
    return !atomic_exchange_explicit(&loan->taken, true, memory_order_acquire);
}

static void give_back(struct loan *loan)
{
    /* Pairs with try_borrow. */
    atomic_store_explicit(&loan->taken, false, memory_order_release);
}

static bool prepare(struct loan *loan)
{
    if (loan->memo)
        return true;
    if (!frames_prepare() || !tree_prepare() ||
        !own_array_map_once(&loan->memo, sizeof(struct memo)))
        return false;
    struct memo *memo = loan->memo;
    memo->entries[0] = (struct entry){.position.sp = UINTPTR_MAX, .slots_end = memo->slots};
    memo->innermost = memo->entries;
    return true;
}

/* Threads start at one of a few memos, and move apart when they meet. So hardly more memos get used
 * than run at once. */
static NOINLINE struct loan *borrow_another(void)
{
    size_t first = last_loan ? (size_t)(last_loan - loans) + 1 : os_cpu_number() % FIRST_CHOICES;
    for (size_t i = 0; i < MEMO_COUNT; i++) {
        struct loan *loan = &loans[(first + i) % MEMO_COUNT];
        if (!try_borrow(loan))
            continue;
        if (prepare(loan))
            return last_loan = loan;
        give_back(loan);
        break;
    }
    return NULL;
}

ALWAYS_INLINE bool has_changed(struct memo *memo, const struct slot *slot, bool is_wary)
{
    return (is_wary &&
            !readable_check(&memo->walk.stack, (uintptr_t)slot->address, sizeof *slot->address)) ||
           *slot->address != slot->word;
}

/* Compares from the inside outwards, so it reads only what a real walk would. Returns the end of
 * the slots that may still be right, which is NULL if all are. */
ALWAYS_INLINE const struct slot *find_changed_slot(struct memo *memo, const struct slot *end,
                                                   bool is_wary)
{
#pragma GCC unroll 8
    for (const struct slot *slot = end; slot != memo->slots; slot--) {
        if (UNLIKELY(has_changed(memo, slot - 1, is_wary)))
            return slot - 1;
    }
    return NULL;
}

static NOINLINE const struct slot *find_changed_slot_warily(struct memo *memo,
                                                            const struct slot *end)
{
    return find_changed_slot(memo, end, true);
}

static NOINLINE bool modules_are_current(const struct memo *memo, const struct entry *entry)
{
    for (size_t index = entry->lapsing_entry; index;
         index = memo->entries[index - 1].lapsing_entry) {
        if (!frames_is_current(memo->entries[index].frame))
            return false;
    }
    return true;
}

/* Whether the stack from this position outwards is that of *entry. Moves *entry outwards past the
 * entries that can no longer match. */
ALWAYS_INLINE bool joins(struct memo *memo, struct entry **entry, struct position position,
                         size_t depth)
{
    struct entry *candidate = *entry;
    while (candidate->position.sp < position.sp)
        candidate--;
    *entry = candidate;
    if (candidate->position.sp != position.sp || candidate->position.address != position.address ||
        (candidate->needs_fp && candidate->position.fp != position.fp))
        return false;
    const struct slot *changed = UNLIKELY(memo->is_doubtful || !memo->walk.site)
                                     ? find_changed_slot_warily(memo, candidate->slots_end)
                                     : find_changed_slot(memo, candidate->slots_end, false);
    if (changed) {
        while (candidate->slots_end > changed)
            candidate--;
        *entry = candidate;
        return false;
    }
    if (UNLIKELY(candidate == memo->entries ||
                 candidate + depth > memo->entries + STACK_MAX_DEPTH ||
                 (candidate->lapsing_entry && !modules_are_current(memo, candidate)))) {
        *entry = memo->entries;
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

ALWAYS_INLINE struct entry *push(struct memo *memo, struct entry *outer, const struct step *step,
                                 node_id node)
{
    struct entry *entry = outer + 1;
    entry->position = step->position;
    entry->frame = step->frame;
    entry->node = node;
    entry->lapsing_entry = outer->lapsing_entry;
    if (UNLIKELY(step->frame->may_lapse) &&
        (!outer->lapsing_entry ||
         memo->entries[outer->lapsing_entry].frame->module != step->frame->module))
        entry->lapsing_entry = (uint16_t)(entry - memo->entries);
    return entry;
}

/* Interns the new steps, outermost first, under the entry. They become entries up to the first
 * whose step is more than slots at fixed offsets. */
ALWAYS_INLINE stack_id intern(struct memo *memo, struct entry *entry, node_id node,
                              const struct step *step)
{
    struct node *nodes = atomic_load_explicit(&tree_nodes, memory_order_relaxed);
    if (entry != memo->entries) {
        for (; step != memo->steps && step[-1].frame->kind <= RULE_REALIGNED; step--) {
            node = tree_child(nodes, node, step[-1].frame);
            entry = push(memo, entry, step - 1, node);
            note_slots(entry);
        }
    }
    memo->innermost = entry;
    for (; step != memo->steps; step--)
        node = tree_child(nodes, node, step[-1].frame);
    return tree_stack(nodes, node);
}

/* For a walk that ended without joining the last stack. */
static NOINLINE stack_id intern_from_root(struct memo *memo, const struct step *end,
                                          enum walk_result result)
{
    node_id node = result == WALK_COMPLETE ? NODE_COMPLETE : NODE_TRUNCATED;
    struct entry *entry = memo->entries;
    const struct frame *outermost = end[-1].frame;
    /* A return address of zero is what any fresh page holds. */
    memo->is_doubtful = result == WALK_TRUNCATED || outermost->address == walk_address_of_call(0);
    /* Fibers that were started by assembly code end in a failed guess, each time the same. The
     * guess for an interrupted frame depends on more than its position. */
    if (result == WALK_COMPLETE || (result == WALK_TRUNCATED && outermost->kind == RULE_MISSING &&
                                    !walk_is_interrupted(&memo->walk, &end[-1].position))) {
        node = tree_child(tree_nodes, node, outermost);
        entry = push(memo, entry, --end, node);
        entry->slots_end = memo->slots;
        entry->needs_fp = result != WALK_COMPLETE;
    }
    return intern(memo, entry, node, end);
}

ALWAYS_INLINE stack_id walk_and_intern(struct memo *memo, struct position position)
{
    struct frame_table *table = atomic_load_explicit(&frame_table, memory_order_relaxed);
    struct entry *entry = memo->innermost;
    struct step *step = memo->steps;
    while (!joins(memo, &entry, position, (size_t)(step - memo->steps))) {
        if (UNLIKELY(step == memo->steps + STACK_MAX_DEPTH))
            return intern_from_root(memo, step, WALK_STEPPED);
        const struct frame *frame = walk_frame(&memo->walk, table, position.address);
        if (UNLIKELY(!frame))
            return STACK_OVERFLOW_ID;
        *step++ = (struct step){position, frame};
        if (LIKELY(walk_step_quickly(&memo->walk, frame, &position)))
            continue;
        /* A copy, so that the position can stay in registers. */
        struct position outer = position;
        enum walk_result result = walk_step_slowly(&memo->walk, frame, &outer);
        if (result != WALK_STEPPED)
            return intern_from_root(memo, step, result);
        position = outer;
    }
    return intern(memo, entry, entry->node, step);
}

/* For a stack that the table has no room for. */
static NOINLINE stack_id intern_innermost(struct memo *memo, struct position position)
{
    const struct frame *frames[STACK_SHORT_DEPTH];
    size_t depth = 0;
    while (depth < STACK_SHORT_DEPTH) {
        const struct frame *frame = walk_frame(&memo->walk, frame_table, position.address);
        if (!frame)
            break;
        frames[depth++] = frame;
        if (walk_step(&memo->walk, frame, &position) != WALK_STEPPED)
            break;
    }
    return tree_add_innermost(frames, depth);
}

static struct path_key key_of_site(const struct call_site *site)
{
    return (struct path_key){site->sp, site->pc};
}

/* Possible if the entries reach all the way in, so that their slots prove the whole stack. */
static NOINLINE void remember_path(struct memo *memo, const struct call_site *site, stack_id stack)
{
    const struct entry *entry = memo->innermost;
    if (entry->position.sp != site->sp || entry->position.address != walk_address_of_call(site->pc))
        return;
    struct slot *end = entry->slots_end;
    if (entry->needs_fp)
        end = note_slot(end, (uintptr_t)&memo->site_fp);
    struct path_proof proof = {.slots = memo->slots, .slot_count = (size_t)(end - memo->slots)};
    for (size_t index = entry->lapsing_entry; index;
         index = memo->entries[index - 1].lapsing_entry) {
        if (proof.lapsing_count == PATH_MAX_LAPSING_FRAMES)
            return;
        proof.lapsing[proof.lapsing_count++] = memo->entries[index].frame;
    }
    path_cache_add(&memo->paths, key_of_site(site), &proof, stack);
}

/* Such a stack is seldom new to the table, though it may never come again. */
static bool has_folded_call(const struct memo *memo)
{
    if (!stack_table_has_folded_recursion())
        return false;
    for (const struct entry *entry = memo->innermost; entry > memo->entries + 1; entry--) {
        if (entry->node == entry[-1].node && !entry->frame->hidden)
            return true;
    }
    return false;
}

static void begin_walk(struct memo *memo, const struct call_site *site, const ucontext_t *context)
{
    memo->walk = (struct walk){.stack = memo->walk.stack, .site = site, .context = context};
}

/* From either a site or a context. */
static stack_id capture_by_walking(struct memo *memo, const struct call_site *site,
                                   const ucontext_t *context)
{
    struct position start = site ? walk_position_of_site(site) : walk_position_of_context(context);
    stack_id first_new = stack_table_count();
    begin_walk(memo, site, context);
    stack_id stack = walk_and_intern(memo, start);
    if (UNLIKELY(stack == STACK_OVERFLOW_ID)) {
        begin_walk(memo, site, context);
        return intern_innermost(memo, start);
    }
    /* Many stacks occur only once. */
    if (site && !memo->is_doubtful && stack < first_new && !has_folded_call(memo))
        remember_path(memo, site, stack);
    return stack;
}

static NOINLINE stack_id capture_unknown_stack(struct memo *memo, const struct call_site *site)
{
    if (UNLIKELY(memo->thread != &last_loan)) {
        memo->thread = &last_loan;
        memo->walk.stack = (struct readable_range){0};
    }
    stack_id stack = capture_by_walking(memo, site, NULL);
    if (UNLIKELY(memo->is_doubtful))
        memo->walk.stack = (struct readable_range){0};
    return stack;
}

ALWAYS_INLINE struct loan *borrow(void)
{
    struct loan *loan = last_loan;
    return LIKELY(loan && try_borrow(loan)) ? loan : borrow_another();
}

/* A known stack costs about 50 instructions, and 4 more for each frame. */
stack_id memo_capture(const struct call_site *site)
{
    struct loan *loan = borrow();
    if (UNLIKELY(!loan))
        return STACK_UNSAMPLED_ID;
    struct memo *memo = atomic_load_explicit(&loan->memo, memory_order_relaxed);
    memo->site_fp = site->fp;
    stack_id stack = path_cache_find(&memo->paths, key_of_site(site));
    if (UNLIKELY(stack == STACK_UNSAMPLED_ID))
        stack = capture_unknown_stack(memo, site);
    give_back(loan);
    return stack;
}

stack_id memo_capture_signal(const ucontext_t *context)
{
    struct loan *loan = borrow();
    if (!loan)
        return STACK_UNSAMPLED_ID;
    struct memo *memo = atomic_load_explicit(&loan->memo, memory_order_relaxed);
    struct readable_range found = memo->walk.stack;
    memo->walk.stack = (struct readable_range){0};
    stack_id stack = capture_by_walking(memo, NULL, context);
    memo->walk.stack = found;
    give_back(loan);
    return stack;
}
