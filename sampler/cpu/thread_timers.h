/* Keeps a record and timers for each living thread: those that report themselves, and those that a
 * search finds. The caller locks, and has created the table of threads. */
#pragma once

#include "sampler/cpu/threads.h"

/* What the kernel has refused so far, each as -errno. */
struct cpu_timer_faults {
    int timer_error;
    int perf_error;
};

struct thread_timers {
    struct cpu_timer_plan plan;
    struct cpu_timer_faults faults;
    int pauses;
    int64_t next_search_ns;
    unsigned searches;
};

/* A routine id other than 0 says that the thread has only just started, and will report its end. */
void thread_timers_add(struct thread_timers *timers, int id, unsigned routine_id);
void thread_timers_remove(struct cpu_thread *thread);

/* Adds threads that started without reporting, unless it has only just looked. */
void thread_timers_search(struct thread_timers *timers);
void thread_timers_remove_ended(void);

/* Takes every timer away, or gives it back. Pauses nest. */
void thread_timers_pause(struct thread_timers *timers);
void thread_timers_resume(struct thread_timers *timers);

/* From perf events, and so to the kernel's tick. */
void thread_timers_fall_back_to_ticks(struct thread_timers *timers);

/* cpu_timers_advance_perf, at no cost to the thread's share. */
void thread_timers_advance_perf(struct thread_timers *timers, struct cpu_thread *thread);

/* The clock that the thread's samples are weighed by. */
int64_t thread_timers_now_ns(const struct thread_timers *timers, const struct cpu_thread *thread);
