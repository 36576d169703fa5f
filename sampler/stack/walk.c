#include "sampler/stack/walk.h"

#include "base/numbers.h"
#include "sampler/stack/loss.h"
#include "sampler/stack/table.h"
#include "sampler/stack/unwinder.h"

/* Bounds on what a guess accepts. */
#define MAX_GUESSED_FRAME_BYTES MIB
enum { MAX_FRAMELESS_CODE_BYTES = 256 };

/* What a frame pointer points to, on both CPUs. */
struct frame_record {
    uintptr_t fp;
    uintptr_t return_address;
};

struct position walk_position_of_context(const ucontext_t *context)
{
    return (struct position){arch_context_register(context, ARCH_PC),
                             arch_context_register(context, ARCH_SP),
                             arch_context_register(context, ARCH_FP)};
}

bool walk_is_interrupted(const struct walk *walk, const struct position *position)
{
    return walk->context && position->sp == arch_context_register(walk->context, ARCH_SP) &&
           position->address == arch_context_register(walk->context, ARCH_PC);
}

const struct frame *walk_refresh_frame(struct walk *walk, const struct frame *frame,
                                       uintptr_t address)
{
    if (frame && frame->module != MODULE_NONE && frame->module == walk->current_module)
        return frame;
    if (!frame || !frames_is_current(frame))
        frame = frames_learn(address);
    if (frame)
        walk->current_module = frame->module;
    return frame;
}

static bool read_slot(struct walk *walk, uintptr_t slot, uintptr_t *word)
{
    if (slot % sizeof *word || !readable_check(&walk->stack, slot, sizeof *word))
        return false;
    *word = *(const uintptr_t *)slot;
    return true;
}

static bool step_by_offsets(struct walk *walk, const struct frame *frame, struct position *position)
{
    const struct rule *rule = &frame->rule;
    uintptr_t cfa = (frame->kind == RULE_FROM_SP ? position->sp : position->fp) + rule->cfa_offset;
    uintptr_t fp = position->fp, fp_base = cfa, return_address = 0;
    if (frame->kind == RULE_REALIGNED) {
        fp_base = fp;
        if (!read_slot(walk, cfa, &cfa))
            return false;
    } else if (frame->kind == RULE_SWITCHED) {
        if (!read_slot(walk, position->sp + rule->saved_sp.slot_offset, &cfa))
            return false;
        fp_base = cfa += rule->saved_sp.addend;
    }
    if (rule->fp_offset != RULE_FP_UNCHANGED && !read_slot(walk, fp_base + rule->fp_offset, &fp))
        return false;
    if (!read_slot(walk, cfa + rule->return_offset, &return_address))
        return false;
    *position = (struct position){walk_address_of_call(return_address), cfa, fp};
    return true;
}

static bool step_by_link_register(const struct walk *walk, const struct frame *frame,
                                  struct position *position)
{
    if (!walk_is_interrupted(walk, position))
        return false;
    position->address =
        walk_address_of_call(arch_context_register(walk->context, ARCH_LINK_REGISTER));
    position->sp += frame->rule.cfa_offset;
    return true;
}

static bool step_into_signal_context(struct walk *walk, struct position *position)
{
    const ucontext_t *context = arch_signal_context(position->sp);
    if (!readable_check(&walk->stack, (uintptr_t)&context->uc_mcontext, ARCH_CONTEXT_BYTES))
        return false;
    walk->context = context;
    *position = walk_position_of_context(context);
    return true;
}

struct replay {
    const struct walk *walk;
    struct position *position;
    bool stepped;
};

/* The quick steps keep only sp and fp, so full steps repeat them to recover the other registers. */
static void replay_with_all_registers(void *context)
{
    struct replay *replay = context;
    struct unwinder_frame frame = {.stack = replay->walk->stack};
    uintptr_t *registers = frame.registers;
    if (replay->walk->context) {
        arch_context_registers(replay->walk->context, registers);
    } else {
        registers[ARCH_PC] = walk_address_of_call(replay->walk->site->pc);
        registers[ARCH_SP] = replay->walk->site->sp;
        registers[ARCH_FP] = replay->walk->site->fp;
    }
    for (size_t depth = 0; depth < STACK_MAX_DEPTH && !replay->stepped; depth++) {
        bool arrived = registers[ARCH_PC] == replay->position->address &&
                       registers[ARCH_SP] == replay->position->sp;
        if (unwinder_step(&frame) != UNWINDER_STEPPED)
            return;
        registers[ARCH_PC] = walk_address_of_call(registers[ARCH_PC]);
        replay->stepped = arrived;
    }
    if (replay->stepped)
        *replay->position =
            (struct position){registers[ARCH_PC], registers[ARCH_SP], registers[ARCH_FP]};
}

static bool step_with_all_registers(const struct walk *walk, struct position *position)
{
    struct replay replay = {walk, position, false};
    stack_loss_try_aside(replay_with_all_registers, &replay);
    return replay.stepped;
}

static bool may_follow_a_call(uintptr_t return_address)
{
    return readable_check(&(struct readable_range){0}, return_address - ARCH_CODE_WINDOW_BYTES,
                          ARCH_CODE_WINDOW_BYTES);
}

/* A PLT stub, or a function's first instructions: believed if the call went just here. */
static bool guess_frameless(struct walk *walk, struct position *position)
{
    uintptr_t saved = 0;
    if (!walk_is_interrupted(walk, position))
        return false;
    if (ARCH_CALL_PUSHES_BYTES == 0)
        saved = arch_context_register(walk->context, ARCH_LINK_REGISTER);
    else if (!read_slot(walk, position->sp, &saved))
        return false;
    uintptr_t return_address = arch_plain_address(saved);
    if (!may_follow_a_call(return_address) ||
        position->address - arch_call_target(return_address) > MAX_FRAMELESS_CODE_BYTES)
        return false;
    position->address = return_address - 1;
    position->sp += ARCH_CALL_PUSHES_BYTES;
    return true;
}

/* Where calls push nothing, a frame record may lie anywhere in its frame. The caller's rule says
 * where the caller's own record lies, and that gives its stack pointer. */
static void recover_stack_pointer(struct walk *walk, struct position *position)
{
    const struct frame *frame = walk_frame(walk, frame_table, position->address);
    if (frame && frame->kind == RULE_FROM_SP && frame->rule.fp_offset != RULE_FP_UNCHANGED)
        position->sp = position->fp - frame->rule.fp_offset - frame->rule.cfa_offset;
}

static bool guess_by_frame_pointer(struct walk *walk, struct position *position)
{
    uintptr_t fp = position->fp;
    if (fp - position->sp > MAX_GUESSED_FRAME_BYTES || fp % sizeof fp ||
        !readable_check(&walk->stack, fp, sizeof(struct frame_record)))
        return false;
    const struct frame_record *record = (const struct frame_record *)fp;
    uintptr_t return_address = arch_plain_address(record->return_address);
    bool points_into_stack = return_address - position->sp <= MAX_GUESSED_FRAME_BYTES &&
                             readable_covers(&walk->stack, return_address, 1);
    if (points_into_stack || !may_follow_a_call(return_address))
        return false;
    *position = (struct position){return_address - 1, fp + sizeof *record, record->fp};
    if (ARCH_CALL_PUSHES_BYTES == 0)
        recover_stack_pointer(walk, position);
    return true;
}

static bool guess(struct walk *walk, struct position *position)
{
    /* What earlier walks found readable may be a fiber's stack that is gone. Unwind tables never
     * lead there, but a guess may. */
    if (!walk->has_guessed)
        walk->stack = (struct readable_range){0};
    walk->has_guessed = true;
    return guess_frameless(walk, position) || guess_by_frame_pointer(walk, position);
}

static bool step(struct walk *walk, const struct frame *frame, struct position *position)
{
    switch (frame->kind) {
    case RULE_FROM_SP:
    case RULE_FROM_FP:
    case RULE_REALIGNED:
        return step_by_offsets(walk, frame, position);
    case RULE_SWITCHED:
        return step_by_offsets(walk, frame, position) || guess(walk, position);
    case RULE_LEAF:
        return step_by_link_register(walk, frame, position) || guess(walk, position);
    case RULE_SIGNAL:
        return step_into_signal_context(walk, position);
    case RULE_COMPLEX:
        return step_with_all_registers(walk, position) || guess(walk, position);
    default:
        return guess(walk, position);
    }
}

enum walk_result walk_step_slowly(struct walk *walk, const struct frame *frame,
                                  struct position *position)
{
    /* A guess finds a return address of zero in any junk. */
    if (frame->kind == RULE_NO_FRAME && !(frame->address + 1) && walk->has_guessed)
        return WALK_TRUNCATED;
    if (frame->kind == RULE_ENTRY || frame->kind == RULE_NO_FRAME)
        return WALK_COMPLETE;
    return step(walk, frame, position) ? WALK_STEPPED : WALK_TRUNCATED;
}
