/* The only user of libunwind: one step by a module's call frame information. libunwind sees a
 * "remote" address space of ours, so it neither takes the dynamic loader's lock nor reads memory by
 * itself. Steps are slow and must run on a side stack; there, signal handlers may take them too. */
#pragma once

#include "base/arch/unwind.h"

#include <stdbool.h>

struct unwinder_frame {
    /* The pc lies inside the instruction before a step, and is the return address after it. */
    uintptr_t registers[ARCH_REGISTER_COUNT];
    uintptr_t function_start; /* of the function that the step left */
};

enum unwinder_result {
    UNWINDER_STEPPED,
    UNWINDER_AT_END,
    UNWINDER_NO_TABLE,
    UNWINDER_FAILED,
    UNWINDER_UNAVAILABLE, /* for now: not loaded, or held up by a fork or a stopped thread */
};

/* Returns NULL, or why it failed. Not for signal handlers. */
const char *unwinder_load(void);

/* The one block that libunwind has from malloc, which only hprof points to, or NULL. */
const void *unwinder_heap_block(void);

/* libunwind sets the signal mask around its locks. On a side stack everything is blocked already,
 * and glibc would take the reserved signal out again. True if the caller should skip the call. */
bool unwinder_absorbs_mask_call(void);

void unwinder_before_fork(void);
void unwinder_after_fork(void);

enum unwinder_result unwinder_step(struct unwinder_frame *frame);
