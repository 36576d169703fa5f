/* Evaluates the DWARF expressions of unwind tables (DWARF 5, section 2.5). PLT stubs and assembly
 * code use them. Safe in signal handlers: it reads only readable memory, and always ends. */
#pragma once

#include "base/arch/unwind.h"
#include "base/os/readable.h"
#include "sampler/stack/dwarf_bytes.h"

/* The CFA starts out on the expression's stack; it is NULL for the expression that gives the CFA.
 * False for a broken expression, or one that unwind tables may not use. */
bool expression_evaluate(struct dwarf_bytes code, const uintptr_t registers[ARCH_REGISTER_COUNT],
                         const uintptr_t *cfa, struct readable_range *readable, uintptr_t *value);

/* The word at sp + slot_offset, plus the addend. */
struct saved_sp {
    int16_t slot_offset;
    uint16_t addend;
};

/* Whether the expression has just that form. Takes little stack. */
bool expression_is_saved_sp(struct dwarf_bytes code, struct saved_sp *saved);
