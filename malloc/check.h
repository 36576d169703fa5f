/* Stops the program when the heap is corrupt. CHECK costs nothing without the heap_checks option.
 */
#pragma once

#include "malloc/observer.h"

#ifndef HPROF_HEAP_CHECKS
#define HPROF_HEAP_CHECKS 0
#endif

/* Prints the reason and aborts. */
_Noreturn void malloc_fail(const char *reason);
_Noreturn void malloc_fail_free(enum bad_free kind, const void *pointer);

#define CHECK(invariant)                                                  \
    do {                                                                  \
        if (HPROF_HEAP_CHECKS && !(invariant))                            \
            malloc_fail("broken invariant in " __FILE__ ": " #invariant); \
    } while (0)
