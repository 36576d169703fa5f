/* Finds where the program's part of the calling thread's stack begins, and its registers there.
 * What lies below is dead, or hprof's, and the stale pointers in it would hide leaks.
 * Call these on a side stack. */
#pragma once

#include "base/arch/thread_state.h"
#include "base/arch/unwind.h"

struct leak_caller {
    uintptr_t sp;
    /* It runs on a fiber or a signal stack, which may be an array in the thread's own stack. Live
     * frames may then lie below `sp`. */
    bool has_switched_stacks;
    uintptr_t saved[ARCH_CALLEE_SAVED_COUNT];
    const ucontext_t *interrupted; /* or NULL */
};

/* Not for signal handlers. */
void leak_caller_start(void);

/* If unwinding fails, these two fall back on all of the stack that is in use. The function that
 * moved to the side stack must therefore have pushed the callee-saved registers. */
struct leak_caller leak_caller_of_exit(void);
struct leak_caller leak_caller_of_library(void);

struct leak_caller leak_caller_interrupted(const ucontext_t *context);

/* The bounds of this library in memory, from the linker. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char _end[] __attribute__((visibility("hidden")));
