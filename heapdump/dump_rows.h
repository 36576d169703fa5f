/* Turns the stack counters into a dump's samples. Safe in signal handlers, on a side stack. */
#pragma once

#include "heapdump/dump_columns.h"
#include "heapdump/occupancy.h"

struct dump_rows_request {
    bool resets;
    /* The program did not ask for this dump, so it goes without ages where live samples are many.
     */
    bool is_in_a_hurry;
    /* Small stacks that have allocated nothing become one, [inherited]. */
    bool sums_inherited;
    /* Optional: the allocator's count of just the blocks that the samples stand for. */
    const struct occupancy *census;
};

/* Returns the weight of the live bytes that it found. */
uint64_t dump_rows_add(const struct dump_columns *dump, struct dump_rows_request request);
