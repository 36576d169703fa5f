/* Sums up the live samples for one dump, by their row in the stack counters and by age.
 * Safe in signal handlers, on a side stack. */
#pragma once

#include "base/own_array.h"
#include "heapdump/stack_counters.h"

/* The samples of one row that have reached one step of age, and not the next. */
struct aged_part {
    int64_t age_ns;
    struct sample_weight weight;
    uint32_t next; /* from 1; 0 after the row's last */
};

struct live_row {
    uint64_t sampled_objects, sampled_bytes; /* the sampled blocks themselves, unweighted */
    uint64_t untouched_bytes;                /* a weight; see waste.h */
    uint64_t absent_bytes;                   /* of mappings: counted as live, but not resident */
    uint32_t first_part;
};

struct live_rows {
    struct live_row *rows;
    size_t count;
    struct own_array parts;
};

/* False when out of memory; the rows are then all empty. */
bool live_rows_collect(struct live_rows *rows, bool asks_kernel);
void live_rows_free(struct live_rows *rows);

/* The weight is that of the mapping's resident part. */
void live_rows_add_mapping(struct live_rows *rows, stack_key key, struct sample_weight weight,
                           uint64_t absent_bytes, int64_t age_ns);

struct live_row live_rows_get(const struct live_rows *rows, uint32_t index);
/* NULL for 0. */
struct aged_part *live_rows_part(const struct live_rows *rows, uint32_t number);
