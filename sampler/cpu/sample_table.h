/* Adds up samples by stack, thread name and labels, in bounded memory. The caller locks.
 *
 * A sample weighs what its thread's clock has advanced since that thread's previous sample. That
 * leaves out the time before a thread's first sample and after its last, which for a 1 ms thread is
 * all of it. Such time goes into a pool, one for each start routine. The first samples of that
 * routine's threads share its pool equally. As timers start at a random phase, a thread's
 * chance of a first sample is in proportion to what it puts in, so the shares are unbiased. */
#pragma once

#include "base/os/threads.h"
#include "sampler/cpu/labels.h"
#include "sampler/stack/table.h"

enum {
    CPU_SAMPLE_TABLE_MAX_ROWS = 1 << 17,
    /* Routine id 0 is for the threads whose start nobody saw, such as the main one. */
    CPU_OTHER_ROUTINES_ID = 65, /* of all start routines after those that got a number */
    CPU_ROUTINE_IDS,
};

/* The stack of samples that a filter refused. They still take their share of a pool. */
#define CPU_STACK_REFUSED ((stack_id)STACK_ID_LIMIT)

/* Compared as bytes: it has no padding, and the name is filled up with zeros. */
struct cpu_key {
    stack_id stack;
    cpu_labels_id labels;
    uint8_t routine_id;
    bool is_waiting; /* only on the wall clock */
    char thread_name[OS_THREAD_NAME_BYTES];
};

struct cpu_row {
    struct cpu_key key;
    int64_t count;
    int64_t ns;
    int64_t shares; /* of its start routine's pool */
};

struct cpu_sample_table {
    int64_t total_ns; /* of rows and pools */
    int64_t samples;
    int64_t overflowed_samples;
    int64_t in_step_ns; /* CPU time of threads that tick_bias.h found in step */
    int64_t pool_ns[CPU_ROUTINE_IDS];
    int64_t pool_shares[CPU_ROUTINE_IDS];
    size_t row_count;
    size_t capacity;      /* doubles as it fills */
    struct cpu_row *rows; /* one mapping holds these, and then their index by hash */
};

/* NULL when out of memory. */
struct cpu_sample_table *cpu_sample_table_create(void);
struct cpu_sample_table *cpu_sample_table_copy(const struct cpu_sample_table *table);
void cpu_sample_table_destroy(struct cpu_sample_table *table);

/* A count of 0 adds time that no new sample stands for. A table that cannot grow adds to
 * [overflow]. */
void cpu_sample_table_add(struct cpu_sample_table *table, const struct cpu_key *key, int64_t count,
                          int64_t ns);
/* A thread's first sample, with the time before it. */
void cpu_sample_table_add_first(struct cpu_sample_table *table, const struct cpu_key *key,
                                int64_t ns);
void cpu_sample_table_add_to_pool(struct cpu_sample_table *table, unsigned routine_id, int64_t ns);
void cpu_sample_table_add_all(struct cpu_sample_table *table, const struct cpu_sample_table *other);

/* Moves each pool into the rows that share it. Pools without a share stay. */
void cpu_sample_table_share_pools(struct cpu_sample_table *table);
