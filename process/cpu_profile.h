/* The CPU profiler as the rest of the process sees it: start, write, stop, fork and exec.
 * All are safe in signal handlers and keep errno. Start, write, stop and after-fork are for one
 * thread at a time, on a side stack; the rest for any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct cpu_profile_options {
    /* gperftools' filter: runs in the signal handler, and drops the sample by returning 0. */
    int (*filter)(void *argument);
    void *filter_argument;
    /* Runs after each sample, in the signal handler, on a side stack and with no lock held, maybe
     * on several threads at once. */
    void (*after_sample)(void);
};

/* The path is for messages. Takes the rate and the kind of timer from the settings. False, after a
 * message, if it cannot start. */
bool cpu_profile_start(const char *path, const struct cpu_profile_options *options);
bool cpu_profile_is_running(void);

/* Writes everything since the start or the last reset. With `resets`, counting then starts from
 * zero; with `is_last` it ends, and cpu_profile_stop must follow. Returns 0 or an errno value. */
int cpu_profile_write(int descriptor, const char *reason, bool resets, bool is_last);
/* Follows a write that resets. An interval that was not written goes on. */
void cpu_profile_end_interval(bool is_written);

/* Prints the closing lines, unless the size of the last file is negative. */
void cpu_profile_stop(int64_t file_bytes);

struct cpu_profile_state {
    bool is_running;
    int64_t start_ns; /* on CLOCK_REALTIME */
    int64_t samples;
    const char *path; /* lasts until the next start or fork */
};

struct cpu_profile_state cpu_profile_state(void);
/* The CPU time since the start. */
int64_t cpu_profile_covered_ns(void);

/* For ProfilerRegisterThread. Threads from pthread_create and thrd_create need no call. */
void cpu_profile_register_thread(void);

/* Call it in every child of a fork, running or not; no step is needed before the fork. A running
 * profiler counts from zero and goes on under the new path, or stops if that is empty. */
void cpu_profile_after_fork_in_child(const char *path);

/* Around every exec: the first stops the timers, whose signal could outlast it. It does not
 * write; call cpu_profile_write for that. */
void cpu_profile_before_exec(void);
void cpu_profile_after_failed_exec(void);
