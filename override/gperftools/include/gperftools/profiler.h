/* gperftools' interface to the CPU profiler. Any thread may call these, with no variable set. */
#ifndef HPROF_GPERFTOOLS_PROFILER_H
#define HPROF_GPERFTOOLS_PROFILER_H

#include <time.h>

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

struct ProfilerOptions {
    /* Optional. Runs in a signal handler on the sampled thread, and returns 0 to drop a sample. */
    int (*filter_in_thread)(void *argument);
    void *filter_in_thread_arg;
};

/* Both return 0 if the profiler runs already, or if the file cannot be written. */
int ProfilerStart(const char *path);
int ProfilerStartWithOptions(const char *path, const struct ProfilerOptions *options);

/* Both write the profile. */
void ProfilerStop(void);
void ProfilerFlush(void);

/* These two do nothing. */
void ProfilerEnable(void);
void ProfilerDisable(void);

int ProfilingIsEnabledForAllThreads(void);

/* Threads from pthread_create and thrd_create need no call. */
void ProfilerRegisterThread(void);

/* All zero while the profiler is off. */
struct ProfilerState {
    int enabled;
    time_t start_time;
    char profile_name[1024];
    int samples_gathered;
};

void ProfilerGetCurrentState(struct ProfilerState *state);

/* GetStackTraceWithContext of stacktrace.h, for C. */
int ProfilerGetStackTrace(void **pcs, int capacity, int skip, const void *context);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop

#endif
