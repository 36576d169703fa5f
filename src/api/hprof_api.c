/* The functions of include/hprof.h. */
#include "hprof.h"

#include "api/lifecycle.h"
#include "heapdump/leak/check.h"
#include "malloc/control.h"

_Static_assert((int)HPROF_CPU == (int)PROFILE_CPU && (int)HPROF_HEAP == (int)PROFILE_HEAP,
               "passed on as they are");

static int status_of(bool succeeded)
{
    return succeeded ? 0 : -1;
}

int hprof_start(unsigned profiler, const char *name)
{
    return status_of((profiler == HPROF_CPU || profiler == HPROF_HEAP) &&
                     lifecycle_start_profiler(profiler, name, NULL));
}

int hprof_dump(unsigned profilers, const char *reason)
{
    unsigned wanted = profilers & profiles_running();
    return status_of(wanted &&
                     profiles_write(wanted, reason ? reason : "request", NULL, NULL) == wanted);
}

int hprof_stop(unsigned profilers)
{
    unsigned wanted = profilers & profiles_running();
    return status_of(wanted && profiles_finish(wanted, "request") == wanted);
}

void hprof_get_stats(struct hprof_stats *stats)
{
    struct malloc_stats heap = malloc_read_stats();
    struct cpu_profile_state cpu = cpu_profile_state();
    *stats = (struct hprof_stats){
        .live_bytes = heap.live_bytes,
        .free_bytes = heap.cached_bytes + heap.page_bytes + heap.retained_bytes,
        .released_bytes = heap.released_bytes,
        .cpu_samples = cpu.is_running ? (uint64_t)cpu.samples : 0,
        .running = profiles_running(),
    };
}

int hprof_set_label(const char *key, const char *value)
{
    return status_of(key && cpu_profile_set_label(key, value));
}
