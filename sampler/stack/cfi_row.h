/* Runs a function's call frame instructions up to an address (DWARF 5, section 6.4), and keeps what
 * a quick step needs of that row. libunwind takes longer, a lock and a big stack.
 * Safe anywhere, and takes little stack. */
#pragma once

#include "sampler/stack/eh_frame.h"

enum cfi_kind {
    CFI_UNCHANGED,
    CFI_UNDEFINED,
    CFI_SUM,       /* the CFA only: its register plus the offset */
    CFI_STORED,    /* at the CFA plus the offset */
    CFI_FP_STORED, /* at the frame pointer plus the offset, in a function that realigns the stack */
    CFI_ELSEWHERE, /* in another register, or by another expression */
};

/* Where one of the caller's registers is. */
struct cfi_place {
    uint8_t kind;
    uint8_t base; /* the register of CFI_SUM */
    int32_t offset;
};

enum cfi_column { CFI_CFA, CFI_RETURN, CFI_FP, CFI_SP, CFI_COLUMN_COUNT };

struct cfi_row {
    struct cfi_place places[CFI_COLUMN_COUNT];
};

/* False on an unusual or broken instruction. */
bool cfi_row_at(const struct eh_frame_function *function, uintptr_t address, struct cfi_row *row);
