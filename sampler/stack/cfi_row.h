/* Runs a function's call frame instructions up to an address (DWARF 5, section 6.4), and gives that
 * row of its unwind table: where the caller's registers are. Safe anywhere. */
#pragma once

#include "base/arch/unwind.h"
#include "sampler/stack/eh_frame.h"

enum cfi_kind {
    CFI_UNCHANGED,
    CFI_UNDEFINED,
    CFI_SUM,       /* the base register plus the offset */
    CFI_FROM_CFA,  /* the CFA plus the offset */
    CFI_STORED,    /* at the CFA plus the offset */
    CFI_FP_STORED, /* at the frame pointer plus the offset, in a function that realigns the stack */
    CFI_COMPUTED,  /* what an expression gives */
    CFI_STORED_AT_COMPUTED,
    CFI_OUT_OF_RANGE, /* by an offset or a register that no real table has */
};

/* Where one of the caller's registers is. */
struct cfi_place {
    uint8_t kind;
    uint8_t base;
    uint16_t expression_bytes;
    int32_t offset; /* an expression's counts from the function's instructions */
};

enum cfi_column { CFI_CFA, CFI_RETURN, CFI_FP, CFI_SP, CFI_COLUMN_COUNT };

/* What a quick step needs. */
struct cfi_row {
    struct cfi_place places[CFI_COLUMN_COUNT];
    bool saves_other_registers;
};

/* The same columns, and then the other registers. */
struct cfi_full_row {
    struct cfi_place places[CFI_COLUMN_COUNT + ARCH_REGISTER_COUNT];
};

/* Both return false on an unknown or broken instruction. The first takes little stack, and so also
 * gives up on states that are remembered more than two deep. The second needs a side stack. */
bool cfi_row_at(const struct eh_frame_function *function, uintptr_t address, struct cfi_row *row);
bool cfi_full_row_at(const struct eh_frame_function *function, uintptr_t address,
                     struct cfi_full_row *row);

/* The index in `places` for a register's DWARF number. Past the end if no row keeps it. */
size_t cfi_column_of(const struct eh_frame_function *function, uint64_t number);

static inline struct dwarf_bytes cfi_expression(const struct eh_frame_function *function,
                                                struct cfi_place place)
{
    const uint8_t *start = function->instructions.next + place.offset;
    return (struct dwarf_bytes){start, start + place.expression_bytes};
}
