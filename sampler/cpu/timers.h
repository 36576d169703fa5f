/* Runs the timers of one thread. The caller locks.
 *
 * A timer on CPU time fires as its thread returns to user mode, and signals only that thread, so
 * it never interrupts a system call. Neither fork nor exec passes one on, and all of them send the
 * reserved signal, so the program has nothing to notice. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

enum cpu_timer_kind {
    CPU_TIMER_TICKS, /* a POSIX timer on the ticks that find the thread running */
    CPU_TIMER_PERF,  /* a perf event for user time, and every tick for system time */
    CPU_TIMER_WALL,  /* a POSIX timer on the wall clock */
};

struct cpu_timer_plan {
    enum cpu_timer_kind kind;
    int64_t period_ns;
    int64_t tick_ns;
};

/* All zero: stopped. */
struct cpu_timers {
    bool has_timer;
    bool perf_is_first; /* the event fires once, at a random phase */
    int timer;
    void *perf_page;
};

/* The id of the thread that has got this signal, if it is from one of these timers, or else 0. */
int cpu_timers_target(const siginfo_t *info);

/* Returns 0, or -errno if the thread has no timer at all. */
int cpu_timers_start(struct cpu_timers *timers, const struct cpu_timer_plan *plan, int thread_id);

/* Under CPU_TIMER_PERF: adds the first perf event, or replaces it by the one that repeats.
 * Returns 0 or -errno; the ticks go on either way. */
int cpu_timers_advance_perf(struct cpu_timers *timers, const struct cpu_timer_plan *plan,
                            int thread_id);

void cpu_timers_stop(struct cpu_timers *timers);
