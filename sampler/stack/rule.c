#include "sampler/stack/rule.h"

#include "base/arch/unwind.h"
#include "base/compiler.h"
#include "base/numbers.h"
#include "base/os/readable.h"
#include "sampler/stack/cfi_row.h"
#include "sampler/stack/loss.h"

#include <stdatomic.h>

static enum rule_kind kind_of_cfa(struct cfi_place cfa)
{
    if (cfa.kind == CFI_SUM && cfa.base == ARCH_SP)
        return RULE_FROM_SP;
    if (cfa.kind == CFI_SUM && cfa.base == ARCH_FP)
        return RULE_FROM_FP;
    return cfa.kind == CFI_FP_STORED ? RULE_REALIGNED : RULE_COMPLEX;
}

/* A mere wrapper, or code that was not optimised and so has nothing inlined. Without a frame
 * pointer, the sign of either is that it keeps nothing in registers across its calls. */
static bool is_thin(const struct eh_frame_function *function, const struct cfi_row *row,
                    enum rule_kind kind)
{
    return kind == RULE_FROM_FP ? function->code_bytes <= UINT8_MAX : !row->saves_other_registers;
}

/* Apart, so that the row is not on a small stack while the table is searched. */
static NOINLINE enum rule_kind read_rule(const struct eh_frame_function *function,
                                         uintptr_t address, struct rule *rule, uint8_t *thin_offset)
{
    struct cfi_row row;
    if (!cfi_row_at(function, address, &row))
        return RULE_COMPLEX;
    const struct cfi_place *returns = &row.places[CFI_RETURN], *fp = &row.places[CFI_FP];
    if (returns->kind == CFI_UNDEFINED)
        return RULE_ENTRY;
    enum rule_kind kind = kind_of_cfa(row.places[CFI_CFA]);
    bool keeps_fp = fp->kind == CFI_UNCHANGED || fp->kind == CFI_UNDEFINED;
    if (row.places[CFI_SP].kind != CFI_UNCHANGED ||
        (!keeps_fp && fp->kind != (kind == RULE_REALIGNED ? CFI_FP_STORED : CFI_STORED)))
        return RULE_COMPLEX;
    *rule = (struct rule){.cfa_offset = row.places[CFI_CFA].offset,
                          .return_offset = returns->offset,
                          .fp_offset = keeps_fp ? RULE_FP_UNCHANGED : fp->offset};
    if (row.places[CFI_CFA].kind == CFI_COMPUTED &&
        expression_is_saved_sp(cfi_expression(function, row.places[CFI_CFA]), &rule->saved_sp))
        kind = RULE_SWITCHED;
    if (is_thin(function, &row, kind))
        *thin_offset = (uint8_t)size_min(address - function->start, UINT8_MAX);
    if (returns->kind == CFI_STORED)
        return kind;
    bool is_leaf = kind == RULE_FROM_SP && keeps_fp && returns->kind == CFI_UNCHANGED &&
                   (int32_t)function->return_column == ARCH_LINK_REGISTER;
    return is_leaf ? RULE_LEAF : RULE_COMPLEX;
}

static bool is_signal_return(uintptr_t address, const struct module *module)
{
    bool is_readable =
        module && module->has_plain_code && address + ARCH_CODE_WINDOW_BYTES <= module->code_end;
    return (is_readable ||
            readable_check(&(struct readable_range){0}, address, ARCH_CODE_WINDOW_BYTES)) &&
           arch_is_signal_return((const uint8_t *)address);
}

bool rule_is_signal_frame(uintptr_t address, const struct module *module)
{
    return is_signal_return(address + 1, module) || is_signal_return(address, module);
}

static _Atomic uintptr_t fiber_return;

static void find_fiber_return(void *unused)
{
    (void)unused;
    fiber_return = arch_fiber_return_address();
}

static bool is_fiber_return(uintptr_t address)
{
    if (!fiber_return)
        stack_loss_try_aside(find_fiber_return, NULL);
    return address == fiber_return;
}

enum rule_kind rule_learn(uintptr_t address, const struct module *module, struct rule *rule,
                          uint8_t *thin_offset)
{
    uintptr_t return_address = address + 1;
    if (!return_address || is_fiber_return(return_address))
        return RULE_NO_FRAME;
    if (rule_is_signal_frame(address, module))
        return RULE_SIGNAL;

    struct eh_frame_function function;
    switch (eh_frame_find(module, address, &function)) {
    case EH_FRAME_FOUND:
        return read_rule(&function, address, rule, thin_offset);
    case EH_FRAME_MISSING:
        if (module && module->has_plain_code &&
            return_address - module->code_start >= ARCH_CODE_WINDOW_BYTES &&
            return_address + ARCH_CODE_WINDOW_BYTES <= module->code_end &&
            arch_is_fiber_end(return_address))
            return RULE_NO_FRAME;
        /* The loader's entry point, which runs the libraries' constructors, has no table. */
        return module && module->is_loader ? RULE_ENTRY : RULE_MISSING;
    default:
        return RULE_COMPLEX;
    }
}
