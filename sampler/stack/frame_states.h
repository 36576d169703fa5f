/* The registers of the calling thread's frames, for the leak scan's roots. Slow. Call it on a side
 * stack; it goes on into the stack that the thread came from. */
#pragma once

#include "base/arch/unwind.h"

struct stack_frame_state {
    uintptr_t pc;             /* where the frame goes on */
    uintptr_t sp;             /* once the call that it made has returned */
    uintptr_t function_start; /* 0 without unwind information */
    uintptr_t saved[ARCH_CALLEE_SAVED_COUNT];
};

/* Visits the frames outwards, hprof's own included. Returns whether `visit` ended the walk, by
 * returning false. */
bool stack_walk_states(bool (*visit)(const struct stack_frame_state *state, void *context),
                       void *context);
