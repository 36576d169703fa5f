/* Finds the call frame information of a function in a loaded module, by the sorted table that
 * linkers put in .eh_frame_hdr. The Linux Standard Base has the format, under "Exception Frames".
 * Safe anywhere, and takes little stack. */
#pragma once

#include "profile/module.h"
#include "sampler/stack/dwarf_bytes.h"

/* Both count from the header. */
struct eh_frame_entry {
    int32_t function, description;
};

/* The last entry that starts at or before the address, or else the first. NULL without a table. */
const struct eh_frame_entry *eh_frame_nearest_entry(const struct module *module, uintptr_t address);

struct eh_frame_function {
    uintptr_t start;
    uint64_t code_factor, data_factor;  /* the second in two's complement */
    uint32_t return_column, code_bytes; /* both saturate; small, as it lies on fibers' stacks */
    struct dwarf_bytes common_instructions, instructions;
};

enum eh_frame_result {
    EH_FRAME_FOUND,
    EH_FRAME_MISSING,
    EH_FRAME_UNUSUAL, /* broken, or in an encoding that no compiler or assembler emits */
};

enum eh_frame_result eh_frame_find(const struct module *module, uintptr_t address,
                                   struct eh_frame_function *function);
