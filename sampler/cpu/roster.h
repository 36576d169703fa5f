/* Keeps a record and timers for each living thread: those that report themselves, and those that a
 * search finds. The caller locks, and has created the table of threads. */
#pragma once

#include "sampler/cpu/threads.h"

/* What the kernel has refused so far, each as -errno. */
struct cpu_timer_faults {
    int timer_error;
    int perf_error;
};

struct cpu_roster {
    struct cpu_timer_plan plan;
    struct cpu_timer_faults faults;
    int pauses;
    int64_t next_search_ns;
    unsigned searches;
};

/* A family other than 0 says that the thread has only just started, and will report its end. */
void cpu_roster_add(struct cpu_roster *roster, int id, unsigned family);
void cpu_roster_remove(struct cpu_thread *thread);

/* Adds threads that started without reporting, unless it has only just looked. */
void cpu_roster_search(struct cpu_roster *roster);
void cpu_roster_remove_ended(void);

/* Takes every timer away, or gives it back. Pauses nest. */
void cpu_roster_pause(struct cpu_roster *roster);
void cpu_roster_resume(struct cpu_roster *roster);

/* From perf events, and so to the kernel's tick. */
void cpu_roster_fall_back_to_ticks(struct cpu_roster *roster);

/* cpu_timers_advance_perf, at no cost to the thread's share. */
void cpu_roster_advance_perf(struct cpu_roster *roster, struct cpu_thread *thread);

/* The clock that the thread's samples are weighed by. */
int64_t cpu_roster_now_ns(const struct cpu_roster *roster, const struct cpu_thread *thread);
