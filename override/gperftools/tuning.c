#include "override/gperftools/tuning.h"

#include "base/message.h"
#include "base/numbers.h"
#include "base/settings.h"
#include "heapdump/profiler.h"
#include "malloc/control.h"
#include "override/gperftools/include/gperftools/malloc_extension_c.h"
#include "override/gperftools/include/gperftools/tcmalloc.h"
#include "process/lifecycle.h"

#include <stdatomic.h>
#include <string.h>

/* Each holds the program's choice, or SETTING_UNSET while the variable's value stands. */
static _Atomic double chosen_release_rate = SETTING_UNSET;
static atomic_int chosen_decommit = SETTING_UNSET;

static size_t read_decommit(void)
{
    int chosen = atomic_load_explicit(&chosen_decommit, memory_order_relaxed);
    return chosen == SETTING_UNSET ? settings.aggressive_decommit : (size_t)chosen;
}

double MallocExtension_GetMemoryReleaseRate(void)
{
    double chosen = atomic_load_explicit(&chosen_release_rate, memory_order_relaxed);
    return chosen == SETTING_UNSET ? settings.release_rate : chosen;
}

static void apply_retention(void)
{
    if (settings.disable_memory_release)
        return;
    if (read_decommit())
        malloc_set_retention(RETAIN_NOTHING);
    else
        malloc_set_retention(MallocExtension_GetMemoryReleaseRate() ? RETAIN_ADAPTIVE : RETAIN_ALL);
}

void MallocExtension_SetMemoryReleaseRate(double rate)
{
    atomic_store_explicit(&chosen_release_rate, rate > 0 ? rate : 0, memory_order_relaxed);
    apply_retention();
}

static bool write_decommit(size_t value)
{
    atomic_store_explicit(&chosen_decommit, value != 0, memory_order_relaxed);
    apply_retention();
    return true;
}

static size_t read_sample_interval(void)
{
    return (size_t)settings.tcmalloc_sample_interval_bytes;
}

static bool write_sample_interval(size_t bytes)
{
    if (bytes == read_sample_interval())
        return true;
    lifecycle_activate();
    if (bytes > INT64_MAX || !heap_profiler_sample_in_memory(bytes))
        return false;
    settings.tcmalloc_sample_interval_bytes = (int64_t)bytes;
    return true;
}

/* A program may count on this limit, so it must learn that there is none. */
static bool warn_of_heap_limit(size_t megabytes)
{
    static atomic_bool has_warned;
    if (megabytes && !atomic_exchange_explicit(&has_warned, true, memory_order_relaxed))
        message_print("tcmalloc.heap_limit_mb has no effect; limit the heap with ulimit -d or a "
                      "cgroup");
    return true;
}

static struct control {
    const char *name;
    size_t (*read)(void);        /* NULL: the value last written */
    bool (*write)(size_t value); /* NULL: any value will do */
    atomic_size_t written;
} controls[] = {
    {"tcmalloc.aggressive_memory_decommit", read_decommit, write_decommit, 0},
    {"tcmalloc.sample_parameter", read_sample_interval, write_sample_interval, 0},
    {"tcmalloc.heap_limit_mb", NULL, warn_of_heap_limit, 0},
    {"tcmalloc.max_total_thread_cache_bytes", NULL, NULL, 32 * MIB},
    {"tcmalloc.min_per_thread_cache_bytes", NULL, NULL, 256 * KIB},
};

static struct control *find_control(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(controls); i++) {
        if (!strcmp(name, controls[i].name))
            return &controls[i];
    }
    return NULL;
}

bool tuning_read(const char *name, size_t *value)
{
    struct control *control = find_control(name);
    if (!control)
        return false;
    *value = control->read ? control->read()
                           : atomic_load_explicit(&control->written, memory_order_relaxed);
    return true;
}

int MallocExtension_SetNumericProperty(const char *name, size_t value)
{
    struct control *control = find_control(name);
    if (!control || (control->write && !control->write(value)))
        return false;
    atomic_store_explicit(&control->written, value, memory_order_relaxed);
    return true;
}

int tc_mallopt(int parameter, int value)
{
    (void)parameter, (void)value;
    return 1;
}

void MallocExtension_ReleaseToSystem(size_t bytes)
{
    if (bytes && !settings.disable_memory_release)
        malloc_release_memory();
}

void MallocExtension_ReleaseFreeMemory(void)
{
    if (!settings.disable_memory_release)
        malloc_release_memory();
}

void MallocExtension_MarkThreadIdle(void)
{
    malloc_flush_thread_cache();
}

void MallocExtension_MarkThreadTemporarilyIdle(void) ALIAS_OF(MallocExtension_MarkThreadIdle);

/* An emptied cache refills by itself. */
void MallocExtension_MarkThreadBusy(void)
{
}
