/* Finds where the program's part of the calling thread's stack begins, and its registers there.
 * What lies below is dead, or hprof's, and the stale pointers in it would hide leaks.
 * Call these on a side stack. */
#pragma once

#include "base/arch/unwind.h"

struct scan_caller {
    /* By DWARF number. Unknown ones are 0, and so are those that a call need not keep. */
    uintptr_t registers[ARCH_REGISTER_COUNT];
    const ucontext_t *interrupted; /* or NULL */
};

/* Not for signal handlers. */
void scan_caller_start(void);

/* If unwinding fails, these two fall back on all of the stack that is in use. The function that
 * moved to the side stack must therefore have pushed the callee-saved registers. */
struct scan_caller scan_caller_of_exit(void);
struct scan_caller scan_caller_of_library(void);

struct scan_caller scan_caller_interrupted(const ucontext_t *context);

/* The bounds of this library in memory, from the linker. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char _end[] __attribute__((visibility("hidden")));
