/* The CPU profiler as the rest of the process sees it: start, write, stop, fork and exec.
 * Any thread may call any of these, and all keep errno.
 * So may signal handlers. In the child of a vfork they do nothing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct cpu_profile_options {
    /* gperftools' filter: runs in the signal handler, and drops the sample by returning 0. */
    int (*filter)(void *argument);
    void *filter_argument;
    /* Runs after each sample, in the signal handler, on a side stack and with no lock held, maybe
     * on several threads at once. It may call cpu_profile_write. */
    void (*after_sample)(void);
};

/* Readies what a start needs; one thread at a time. False, after a message, if it cannot. */
bool cpu_profile_prepare(void);

/* The path is final: absolute, and with any process ID in it. The options may be NULL. Takes the
 * rate and the kind of timer from the settings. Prepares, if that is still to do.
 * False if it runs already, or, after a message, if it cannot. */
bool cpu_profile_start(const char *path, const struct cpu_profile_options *options);

/* Writes everything since the start or the last reset, to the path or, for NULL, to the path that
 * it started with. With `resets`, counting then starts from zero. Returns whether it wrote. */
bool cpu_profile_write(const char *path, const char *reason, bool resets);

/* Stops the timers, writes the profile as cpu_profile_write does, and prints the closing lines. */
bool cpu_profile_stop(const char *path, const char *reason);

struct cpu_profile_state {
    bool is_running;
    int64_t start_ns; /* on CLOCK_REALTIME */
    int64_t samples;
    const char *path; /* lasts until the next start or fork */
};

struct cpu_profile_state cpu_profile_state(void);

/* For ProfilerRegisterThread. Threads from pthread_create and thrd_create need no call. */
void cpu_profile_register_thread(void);

/* Call it in every child of a fork, running or not; no step is needed before the fork. A running
 * profiler counts from zero and writes to the new path, or stops without a file for NULL. */
void cpu_profile_after_fork_in_child(const char *path);

/* Around every exec: the first stops the timers, whose signal could outlast it. It does not
 * write; call cpu_profile_write for that. */
void cpu_profile_before_exec(void);
void cpu_profile_after_failed_exec(void);
