/* The functions of profiler.h and heap-profiler.h. Any thread. */
#include "base/numbers.h"
#include "override/gperftools/heap_text.h"
#include "override/gperftools/include/gperftools/heap-profiler.h"
#include "override/gperftools/include/gperftools/profiler.h"
#include "process/lifecycle.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- CPU ---- */

/* The state gives the path back as the program spelled it. */
static struct {
    char path[sizeof((struct ProfilerState){0}.profile_name)];
    _Atomic int64_t start_ns; /* of the run that the path belongs to */
} requested;

int ProfilerStartWithOptions(const char *path, const struct ProfilerOptions *options)
{
    struct cpu_profile_options own = {0};
    if (options) {
        own.filter = options->filter_in_thread;
        own.filter_argument = options->filter_in_thread_arg;
    }
    if (!lifecycle_start_profiler(
            (struct profile_start){PROFILE_CPU, path, &own, .needs_folder = true}))
        return false;
    snprintf(requested.path, sizeof requested.path, "%s", path);
    /* Pairs with ProfilerGetCurrentState. */
    atomic_store_explicit(&requested.start_ns, cpu_profile_state().start_ns, memory_order_release);
    return true;
}

int ProfilerStart(const char *path)
{
    return ProfilerStartWithOptions(path, NULL);
}

void ProfilerStop(void)
{
    profiles_stop(PROFILE_CPU, NULL, NULL);
}

void ProfilerFlush(void)
{
    profiles_write(PROFILE_CPU, "request", NULL, NULL);
}

void ProfilerEnable(void)
{
}

void ProfilerDisable(void)
{
}

int ProfilingIsEnabledForAllThreads(void)
{
    return (profiles_running() & PROFILE_CPU) != 0;
}

void ProfilerRegisterThread(void)
{
    cpu_profile_register_thread();
}

void ProfilerGetCurrentState(struct ProfilerState *state)
{
    struct cpu_profile_state cpu = cpu_profile_state();
    *state = (struct ProfilerState){0};
    if (!cpu.is_running)
        return;
    state->enabled = true;
    state->start_time = cpu.start_ns / NS_PER_SECOND;
    state->samples_gathered = (int)cpu.samples;
    /* Pairs with ProfilerStartWithOptions. */
    bool was_requested =
        atomic_load_explicit(&requested.start_ns, memory_order_acquire) == cpu.start_ns;
    const char *path = was_requested ? requested.path : cpu.path;
    memcpy(state->profile_name, path, strnlen(path, sizeof state->profile_name - 1));
}

/* ---- Heap ---- */

void HeapProfilerStart(const char *prefix)
{
    lifecycle_start_profiler((struct profile_start){PROFILE_HEAP, prefix, .needs_folder = true});
}

int IsHeapProfilerRunning(void)
{
    return (profiles_running() & PROFILE_HEAP) != 0;
}

void HeapProfilerStop(void)
{
    profiles_abandon(PROFILE_HEAP);
}

void HeapProfilerDump(const char *reason)
{
    profiles_write(PROFILE_HEAP, reason ? reason : "request", NULL, NULL);
}

char *GetHeapProfile(void)
{
    return profiles_running() & PROFILE_HEAP ? heap_text_collect(heap_text_exact) : calloc(1, 1);
}
