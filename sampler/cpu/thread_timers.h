/* Keeps a record and timers for each living thread: those that report themselves, and those that a
 * search finds. The caller locks, and has created the table of threads. */
#pragma once

#include "sampler/cpu/perf_budget.h"
#include "sampler/cpu/threads.h"

/* What the kernel has refused so far. Errors are -errno. */
struct cpu_timer_faults {
    int timer_error;
    int perf_error;
    bool is_itimer_taken; /* it was asked for, but the program uses it or its signal */
};

struct thread_timers {
    struct cpu_timer_plan plan;
    struct cpu_timer_faults faults;
    struct perf_budget budget; /* under CPU_TIMER_MIXED */
    int pauses;
    int64_t next_search_ns;
    unsigned searches;
};

/* A routine id other than 0 says that the thread has only just started, and will report its end. */
void thread_timers_add(struct thread_timers *timers, int id, unsigned routine_id);
void thread_timers_remove(struct thread_timers *timers, struct cpu_thread *thread);

/* Adds threads that started without reporting, unless it has only just looked. */
void thread_timers_search(struct thread_timers *timers);
void thread_timers_remove_ended(struct thread_timers *timers);

/* Takes every timer away, or gives it back. Pauses nest. */
void thread_timers_pause(struct thread_timers *timers);
void thread_timers_resume(struct thread_timers *timers);

/* Starts over with another kind of timer, at no more than the rate of the kernel's tick. */
void thread_timers_fall_back(struct thread_timers *timers, enum cpu_timer_kind kind);

/* For the thread itself, after a sample whose signal had this code: gives it the timers that suit
 * it now. Returns how much of its CPU time has turned out to be in step with the tick. */
int64_t thread_timers_after_sample(struct thread_timers *timers, struct cpu_thread *thread,
                                   int code, int64_t now_ns);

/* For the thread itself, after a tick that found it in user mode while its perf event leads. */
void thread_timers_after_user_tick(struct thread_timers *timers, struct cpu_thread *thread);

/* The same finding by the count of ticks, for any thread, even one that never had a sample. */
int64_t thread_timers_check_ticks(const struct thread_timers *timers, struct cpu_thread *thread,
                                  int64_t now_ns);

/* The clock that the thread's samples are weighed by. */
int64_t thread_timers_now_ns(const struct thread_timers *timers, const struct cpu_thread *thread);
