#include "sampler/stack/unwinder.h"

#include "sampler/stack/cfi_row.h"
#include "sampler/stack/expression.h"
#include "sampler/stack/rule.h"

struct step {
    struct unwinder_frame *frame;
    struct eh_frame_function function;
    struct cfi_full_row row;
    const uintptr_t *cfa; /* NULL until it is known */
};

static bool load(struct step *step, uintptr_t address, uintptr_t *value)
{
    if (!readable_check(&step->frame->stack, address, sizeof *value))
        return false;
    memcpy(value, (const void *)address, sizeof *value);
    return true;
}

static bool evaluate(struct step *step, struct cfi_place place, uintptr_t *value)
{
    return expression_evaluate(cfi_expression(&step->function, place), step->frame->registers,
                               step->cfa, &step->frame->stack, value);
}

/* Leaves the value as it is if the table gives none. */
static bool recover(struct step *step, size_t column, uintptr_t *value)
{
    const uintptr_t *registers = step->frame->registers;
    struct cfi_place place = step->row.places[column];
    uintptr_t address = 0;
    switch (place.kind) {
    case CFI_UNCHANGED:
    case CFI_UNDEFINED:
        return column != CFI_CFA;
    case CFI_SUM:
        *value = registers[place.base] + place.offset;
        return true;
    case CFI_FROM_CFA:
        *value = *step->cfa + place.offset;
        return true;
    case CFI_STORED:
        return load(step, *step->cfa + place.offset, value);
    case CFI_FP_STORED:
        return load(step, registers[ARCH_FP] + place.offset, value);
    case CFI_COMPUTED:
        return evaluate(step, place, value);
    case CFI_STORED_AT_COMPUTED:
        return evaluate(step, place, &address) && load(step, address, value);
    default:
        return false;
    }
}

static enum unwinder_result step_by_row(struct step *step)
{
    uintptr_t *registers = step->frame->registers, outer[ARCH_REGISTER_COUNT], cfa = 0;
    if (step->row.places[CFI_RETURN].kind == CFI_UNDEFINED)
        return UNWINDER_AT_END;
    if (step->function.return_column >= ARCH_REGISTER_COUNT || !recover(step, CFI_CFA, &cfa))
        return UNWINDER_FAILED;
    step->cfa = &cfa;
    memcpy(outer, registers, sizeof outer);
    outer[ARCH_SP] = cfa;
    bool is_whole = true;
    for (size_t number = 0; number < ARCH_REGISTER_COUNT; number++) {
        size_t column = cfi_column_of(&step->function, number);
        /* The walk can go on without the others. */
        is_whole &= recover(step, column, &outer[number]) || column >= CFI_COLUMN_COUNT;
    }
    step->cfa = NULL;
    outer[ARCH_PC] = outer[step->function.return_column];
    if (!is_whole || (outer[ARCH_PC] == registers[ARCH_PC] && outer[ARCH_SP] == registers[ARCH_SP]))
        return UNWINDER_FAILED;
    if (!outer[ARCH_PC])
        return UNWINDER_AT_END;
    memcpy(registers, outer, sizeof outer);
    return UNWINDER_STEPPED;
}

static enum unwinder_result step_into_signal_context(struct unwinder_frame *frame)
{
    const ucontext_t *context = arch_signal_context(frame->registers[ARCH_SP]);
    if (!readable_check(&frame->stack, (uintptr_t)&context->uc_mcontext, ARCH_CONTEXT_BYTES))
        return UNWINDER_FAILED;
    frame->function_start = frame->registers[ARCH_PC];
    arch_context_registers(context, frame->registers);
    frame->registers[ARCH_PC]++;
    return UNWINDER_STEPPED;
}

enum unwinder_result unwinder_step(struct unwinder_frame *frame)
{
    uintptr_t address = frame->registers[ARCH_PC];
    const struct module *module = module_get(module_find(address));
    if (rule_is_signal_frame(address, module))
        return step_into_signal_context(frame);
    struct step step = {.frame = frame};
    enum eh_frame_result found = eh_frame_find(module, address, &step.function);
    if (found != EH_FRAME_FOUND)
        return found == EH_FRAME_MISSING ? UNWINDER_NO_TABLE : UNWINDER_FAILED;
    frame->function_start = step.function.start;
    return cfi_full_row_at(&step.function, address, &step.row) ? step_by_row(&step)
                                                               : UNWINDER_FAILED;
}
