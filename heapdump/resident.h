/* Splits the process's resident memory by who holds it, leaving out hprof's own tables.
 * Safe in signal handlers, on a side stack. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct resident_split {
    size_t live_bytes;  /* the program's blocks */
    size_t free_bytes;  /* held by the allocator */
    size_t other_bytes; /* code, stacks and the program's own mappings */
};

/* False without /proc. */
bool resident_measure(struct resident_split *split);
