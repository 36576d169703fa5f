/* One step outwards with every register, by a module's unwind table or through a signal frame. The
 * quick steps of walk.h keep only three registers, and come here for the rules that need more.
 * Lock-free, and reads only readable memory: safe in signal handlers. Needs a side stack's room. */
#pragma once

#include "base/arch/unwind.h"
#include "base/os/readable.h"

#include <stdbool.h>

struct unwinder_frame {
    /* The pc lies inside the instruction before a step, and is the return address after it. For a
     * frame that a signal interrupted, that is one past the instruction's first byte. */
    uintptr_t registers[ARCH_REGISTER_COUNT];
    uintptr_t function_start;    /* of the function that the step left */
    struct readable_range stack; /* starts as all zero */
};

enum unwinder_result {
    UNWINDER_STEPPED,
    UNWINDER_AT_END,
    UNWINDER_NO_TABLE,
    UNWINDER_FAILED,
};

/* Changes the registers only if it has stepped. */
enum unwinder_result unwinder_step(struct unwinder_frame *frame);
