/* The standard deviations that a heap dump states for its totals. Safe in signal handlers. */
#pragma once

#include "heapdump/dump_columns.h"

/* Integers, because the program's floating-point flags are not ours to touch. */
typedef unsigned __int128 variance;

/* As if every block had the mean size. */
variance variance_of_count(int64_t objects, int64_t bytes, uint64_t gap_bytes);

void deviations_add(struct stack_profile *profile,
                    const variance variances[COLUMNS_WITH_DEVIATION]);
