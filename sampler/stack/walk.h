/* Steps from frame to frame by the cached rules, reading only memory that is known to be readable.
 * The common rules are inline, and the rest is one call. Safe in signal handlers. */
#pragma once

#include "base/arch/arch.h"
#include "base/arch/unwind.h"
#include "base/os/readable.h"
#include "sampler/stack/frames.h"

struct position {
    uintptr_t address; /* inside the instruction */
    uintptr_t sp;
    uintptr_t fp;
};

struct walk {
    struct readable_range stack;
    /* The latest frame whose registers are known: the signal context if there is one. */
    const ucontext_t *context;
    const struct call_site *site;
    module_id current_module; /* found to be still loaded during this walk */
    bool has_guessed;
};

enum walk_result { WALK_STEPPED, WALK_COMPLETE, WALK_TRUNCATED };

static inline uintptr_t walk_address_of_call(uintptr_t return_address)
{
    return arch_plain_address(return_address) - 1;
}

static inline struct position walk_position_of_site(const struct call_site *site)
{
    return (struct position){walk_address_of_call(site->pc), site->sp, site->fp};
}

struct position walk_position_of_context(const ucontext_t *context);

/* Whether a signal interrupted this frame, as opposed to its having made a call. */
bool walk_is_interrupted(const struct walk *walk, const struct position *position);

const struct frame *walk_refresh_frame(struct walk *walk, const struct frame *frame,
                                       uintptr_t address);
enum walk_result walk_step_slowly(struct walk *walk, const struct frame *frame,
                                  struct position *position);

/* NULL once the table of frames is full. */
static inline const struct frame *walk_frame(struct walk *walk, struct frame_table *table,
                                             uintptr_t address)
{
    const struct frame *frame = frames_find(table, address);
    return LIKELY(frame && !frame->may_unload) ? frame : walk_refresh_frame(walk, frame, address);
}

/* An aligned word cannot reach past the range's last page. */
static inline bool walk_knows_slot(const struct walk *walk, uintptr_t slot)
{
    return slot - walk->stack.start < walk->stack.bytes && slot % sizeof slot == 0;
}

/* Takes the step if it is a common one, within the part of the stack that is known. */
ALWAYS_INLINE bool walk_step_quickly(const struct walk *walk, const struct frame *frame,
                                     struct position *position)
{
    if (UNLIKELY(frame->kind > RULE_FROM_FP))
        return false;
    const struct rule *rule = &frame->rule;
    uintptr_t cfa = (frame->kind == RULE_FROM_SP ? position->sp : position->fp) + rule->cfa_offset;
    uintptr_t return_slot = cfa + rule->return_offset;
    if (UNLIKELY(!walk_knows_slot(walk, return_slot)))
        return false;
    if (rule->fp_offset != RULE_FP_UNCHANGED) {
        if (UNLIKELY(!walk_knows_slot(walk, cfa + rule->fp_offset)))
            return false;
        position->fp = *(const uintptr_t *)(cfa + rule->fp_offset);
    }
    position->address = walk_address_of_call(*(const uintptr_t *)return_slot);
    position->sp = cfa;
    return true;
}

static inline enum walk_result walk_step(struct walk *walk, const struct frame *frame,
                                         struct position *position)
{
    if (walk_step_quickly(walk, frame, position))
        return WALK_STEPPED;
    return walk_step_slowly(walk, frame, position);
}
