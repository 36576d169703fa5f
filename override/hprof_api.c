/* The functions of include/hprof.h. */
#include "hprof.h"

#include "heapdump/holders/holders.h"
#include "heapdump/leaks/check.h"
#include "malloc/control.h"
#include "process/holder_files.h"
#include "process/lifecycle.h"
#include "sampler/cpu/labels.h"

_Static_assert((int)HPROF_CPU == (int)PROFILE_CPU && (int)HPROF_HEAP == (int)PROFILE_HEAP,
               "passed on as they are");

static int status_of(bool succeeded)
{
    return succeeded ? 0 : -1;
}

int hprof_start(unsigned profiler, const char *name)
{
    return status_of(
        (profiler == HPROF_CPU || profiler == HPROF_HEAP) &&
        lifecycle_start_profiler((struct profile_start){.kind = profiler, .name = name}));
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
    return status_of(wanted && profiles_stop(wanted, NULL, NULL) == wanted);
}

int hprof_check_leaks(struct hprof_leaks *leaks)
{
    struct leak_amount leaked = {0};
    lifecycle_activate();
    lifecycle_allow_leak_checks();
    bool scanned = leak_check_now(NULL, &leaked);
    if (leaks)
        *leaks = (struct hprof_leaks){.bytes = leaked.bytes, .blocks = leaked.blocks};
    return status_of(scanned);
}

int hprof_dump_holders(const char *path)
{
    if (!path || !path[0])
        return -1;
    lifecycle_activate();
    return status_of(holder_files_can_see_heap() && holders_write(path, "request"));
}

int hprof_ignore_object(const void *address)
{
    lifecycle_allow_leak_checks();
    return status_of(leak_ignore_object(address));
}

int hprof_unignore_object(const void *address)
{
    return status_of(leak_unignore_object(address));
}

void hprof_ignore_begin(void)
{
    leak_ignore_begin();
}

void hprof_ignore_end(void)
{
    leak_ignore_end();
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
    return status_of(cpu_labels_set(key, value));
}
