/* Runs the timers of one thread. The caller locks.
 *
 * A timer on CPU time fires as its thread returns to user mode, and signals only that thread, so
 * it never interrupts a system call (but see os_cpu_timers_interrupt_calls). Neither fork nor exec
 * passes one on, and all of them send the reserved signal, so the program has nothing to notice. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

enum cpu_timer_kind {
    CPU_TIMER_TICKS,  /* a POSIX timer on the ticks that find the thread running */
    CPU_TIMER_PERF,   /* a perf event for user time, and every tick for system time */
    CPU_TIMER_MIXED,  /* as PERF for the threads where that is allowed and cheap, else as TICKS */
    CPU_TIMER_WALL,   /* a POSIX timer on the wall clock */
    CPU_TIMER_ITIMER, /* none for each thread, but the process's ITIMER_PROF */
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
    bool perf_leads;    /* the event samples user time, and the timer fires at every tick */
    int timer;
    void *perf_page;
    int64_t perf_period_ns;
    int64_t held_ns; /* what the timer had left when it was held */
};

struct cpu_timer_plan cpu_timer_plan_from_settings(void);

/* The id of the thread that has got this signal, if it is from one of these timers, or else 0. */
int cpu_timers_target(const siginfo_t *info);

/* Starts the POSIX timer. Returns 0 or -errno. */
int cpu_timers_start(struct cpu_timers *timers, const struct cpu_timer_plan *plan, int thread_id);
void cpu_timers_stop(struct cpu_timers *timers);

/* Stops the POSIX timer for a while. */
void cpu_timers_hold(struct cpu_timers *timers);
void cpu_timers_release(struct cpu_timers *timers, const struct cpu_timer_plan *plan);

/* Adds a perf event, or replaces one that has ended with POLL_HUP. Under CPU_TIMER_PERF the first
 * fires once and the second for ever. Returns 0 or -errno; the POSIX timer goes on either way. */
int cpu_timers_add_perf(struct cpu_timers *timers, const struct cpu_timer_plan *plan,
                        int thread_id);
void cpu_timers_remove_perf(struct cpu_timers *timers, const struct cpu_timer_plan *plan);

/* Under CPU_TIMER_MIXED, once the event has fired. Until then the POSIX timer samples, whose random
 * phase is fair to short threads. */
void cpu_timers_let_perf_lead(struct cpu_timers *timers, const struct cpu_timer_plan *plan);
