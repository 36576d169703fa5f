/* Stops the program when the heap is corrupt. CHECK costs nothing without the heap_checks option.
 */
#pragma once

#include <stdbool.h>

#ifndef HPROF_HEAP_CHECKS
#define HPROF_HEAP_CHECKS 0
#endif

#define DOUBLE_FREE_REASON "a block was freed twice; run with HEAPCHECK=normal to see where"
#define INVALID_FREE_REASON \
    "a pointer that malloc did not return was freed; run with HEAPCHECK=normal to see where"

/* Prints the reason and aborts. */
_Noreturn void malloc_fail(const char *reason);

#define CHECK(invariant)                                                  \
    do {                                                                  \
        if (HPROF_HEAP_CHECKS && !(invariant))                            \
            malloc_fail("broken invariant in " __FILE__ ": " #invariant); \
    } while (0)
