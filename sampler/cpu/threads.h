/* What the CPU sampler knows of each thread, by thread id. The caller locks. */
#pragma once

#include "sampler/cpu/sample_table.h"
#include "sampler/cpu/tick_bias.h"
#include "sampler/cpu/timers.h"

enum { CPU_MAX_THREADS = 32768 };

struct cpu_thread {
    int id; /* 0 in a free record */
    uint32_t index;
    uint8_t routine_id;
    bool has_sample;
    bool is_waiting;
    bool switches_often; /* too often for a perf event */
    struct cpu_timers timers;
    int64_t counted_ns;      /* its clock, as far as that has been charged or owed */
    int64_t system_owed_ns;  /* perf periods that ended in the kernel, for the next tick there */
    int64_t silent_ns;       /* user time, by ticks, since the perf event's last signal */
    int64_t system_ticks_ns; /* its system time at the previous tick */
    int64_t sampled_cpu_ns;  /* on the wall clock: its CPU time at the previous sample */
    struct cpu_key wait;     /* while it waits: where, and since when */
    int64_t wait_start_ns;
    struct tick_window window;
    int64_t checked_ns, checked_ticks_ns; /* its two clocks, as far as checked for tick bias */
    struct cpu_thread *next;              /* in its bucket, or among the free */
};

/* Starts an empty table. False when out of memory. */
bool cpu_threads_create(void);
/* Does not read the records, which a fork may have caught half changed. */
void cpu_threads_destroy(void);

struct cpu_thread *cpu_threads_find(int id);
/* A zeroed record for an id that has none. NULL when the table is full, or out of memory. */
struct cpu_thread *cpu_threads_add(int id);
void cpu_threads_remove(struct cpu_thread *thread);
size_t cpu_threads_count(void);

/* The first record for NULL, and NULL after the last. The previous one may have been removed. */
struct cpu_thread *cpu_threads_next(const struct cpu_thread *previous);
