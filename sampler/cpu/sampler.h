/* The CPU sampler: keeps a timer on every thread, and turns their signals into a sample table.
 * One lock covers it all, taken with signals blocked, so any thread or handler may enter. In a
 * process that shares or copied its memory without cpu_sampler_forget, it counts as stopped. */
#pragma once

#include "base/arch/arch.h"
#include "base/compiler.h"
#include "sampler/cpu/sample_table.h"
#include "sampler/cpu/thread_timers.h"

#include <stdatomic.h>
#include <ucontext.h>

struct cpu_sampler_config {
    /* Start falls back from perf events to ticks, and from those to the itimer or the reverse. */
    struct cpu_timer_plan plan;
    int (*filter)(void *argument);
    void *filter_argument;
    void (*after_sample)(void);
    /* Handles a signal for as long as the program leaves it at its default action. False if it does
     * not now. Without this function there is no itimer. */
    bool (*borrow_signal)(int number, void (*handler)(int, siginfo_t *, void *));
    /* Gets each sample's context, since a sample may have cut a system call short. */
    void (*resume_call)(ucontext_t *context);
};

struct cpu_snapshot {
    struct cpu_sample_table *table; /* the taker destroys it */
    struct cpu_timer_plan plan;
    struct cpu_timer_faults faults;
    bool is_filtered;
    int64_t start_ns;   /* on CLOCK_REALTIME */
    int64_t process_ns; /* the process's CPU time since then */
};

struct cpu_sampler_state {
    struct cpu_timer_plan plan;
    struct cpu_timer_faults faults;
    int64_t start_ns;
    int64_t samples;
};

/* Returns 0 or -errno. */
int cpu_sampler_start(const struct cpu_sampler_config *config);
bool cpu_sampler_is_running(void);
/* Takes no system call, and so is also true in a process that counts as stopped. */
bool cpu_sampler_may_be_running(void);
/* Both return false if it is not running, or, for a snapshot, out of memory. */
bool cpu_sampler_state(struct cpu_sampler_state *state);
bool cpu_sampler_snapshot(struct cpu_snapshot *snapshot, bool resets);
/* The next snapshot then has this one's samples too. The taker still destroys a table. */
void cpu_sampler_undo_reset(struct cpu_snapshot *snapshot);
/* Returns false if it was not running. */
bool cpu_sampler_stop(struct cpu_snapshot *snapshot);

/* In the child of a fork: drops the parent's samples and threads, and leaves it stopped. */
void cpu_sampler_forget(void);
/* In a child that has no profile, where the lock may be held for good: new threads leave it alone.
 */
void cpu_sampler_abandon(void);

/* Takes every timer away, or gives it back. Pauses nest. */
void cpu_sampler_pause(void);
void cpu_sampler_resume(void);

/* For the calling thread, which has blocked every signal. A routine id other than 0 says that it
 * has only just started. */
void cpu_sampler_add_thread(unsigned routine_id);
void cpu_sampler_remove_thread(void);

/* On the wall clock, and on old kernels: holds the calling thread's timer during a call that a
 * signal would cut short, and charges the wait to that function. Call them while the flag is set.
 */
extern HIDDEN atomic_bool cpu_sampler_holds_waits;
void cpu_sampler_begin_wait(const struct call_site *site, uintptr_t function);
void cpu_sampler_end_wait(void);
