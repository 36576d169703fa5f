#include "sampler/cpu/perf_budget.h"

#include "base/numbers.h"
#include "base/os/os.h"

#include <errno.h>

enum {
    MAX_EVENTS = 256,
    MAX_EVENTS_FOR_NEW_THREADS = 64,
    MAX_WAITS_PER_MS = 3,
    MAX_SWITCHES_PER_MS = 30
};

#define NEW_THREAD_INTERVAL_NS (20 * NS_PER_MS)

bool perf_budget_grant(struct perf_budget *budget, bool is_new_thread)
{
    if (budget->is_refused ||
        budget->events >= (is_new_thread ? MAX_EVENTS_FOR_NEW_THREADS : MAX_EVENTS))
        return false;
    if (!is_new_thread)
        return true;
    int64_t now_ns = os_clock_ns(CLOCK_MONOTONIC_COARSE);
    if (budget->paid_until_ns - now_ns >= MAX_EVENTS_FOR_NEW_THREADS * NEW_THREAD_INTERVAL_NS)
        return false;
    if (budget->paid_until_ns < now_ns)
        budget->paid_until_ns = now_ns;
    budget->paid_until_ns += NEW_THREAD_INTERVAL_NS;
    return true;
}

void perf_budget_note_error(struct perf_budget *budget, int error)
{
    /* These pass: the thread has ended, or there was no descriptor to spare. */
    budget->is_refused = error != -ESRCH && error != -EMFILE;
}

bool perf_budget_waits_often(int64_t waits, int64_t wall_ns)
{
    return waits * NS_PER_MS > wall_ns * MAX_WAITS_PER_MS;
}

bool perf_budget_switches_constantly(int64_t switches, int64_t wall_ns)
{
    return switches * NS_PER_MS > wall_ns * MAX_SWITCHES_PER_MS;
}
