/* Splits the process's resident memory by who holds it. Safe in signal handlers, on a side stack.
 */
#pragma once

#include "heapdump/occupancy.h"

/* Leaves out hprof's own tables. */
struct resident_split {
    size_t live_bytes;  /* the program's blocks */
    size_t free_bytes;  /* held by the allocator */
    size_t other_bytes; /* code, stacks and the program's own mappings */
};

/* From the allocator's counters, so it is quick. False without /proc. */
bool resident_measure(struct resident_split *split);

enum resident_part {
    PART_LIVE,
    PART_SLACK,
    PART_TRIMMABLE,
    PART_PINNED,
    PART_STACKS,
    PART_MAPPINGS,
    PART_FILES,
    PART_TABLES,
    PART_COUNT
};

/* The parts add up to the kernel's figure. False without /proc. */
bool resident_measure_parts(const struct occupancy *heap, size_t parts[PART_COUNT]);

struct resident_split resident_split_of(const size_t parts[PART_COUNT]);

/* A scan reads shared memory that only other processes had used, and it then counts as resident
 * here too. Between these calls, the next two leave that out. */
void resident_before_scan(void);
void resident_after_scan(void);

/* Whether the process has been far larger than the heap, its files and hprof's tables explain.
 * Shared memory explains nothing. */
bool resident_peak_is_unexplained(const size_t parts[PART_COUNT], size_t peak_live_bytes);

/* Whether the same is so of its memory now, as with an allocator of its own. Quick. */
bool resident_is_mostly_foreign(void);
#define RESIDENT_FOREIGN_TEXT "most of this process's memory is not from malloc"
