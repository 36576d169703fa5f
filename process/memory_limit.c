#include "process/memory_limit.h"

#include "base/numbers.h"
#include "base/os/cgroup.h"

#include <stdatomic.h>

#define READING_GAP_NS NS_PER_SECOND
#define FIRST_READING_BYTES (8 * MIB)
#define SHORTEST_STEP_BYTES MIB

enum { PERCENT = 100, NEAR_PERCENT = 90, STEP_PERCENT = 3, SAFE_PERCENT = 80 };

static _Atomic uint64_t next_heap_bytes = FIRST_READING_BYTES;
static int64_t next_ns;
static uint64_t alarm_percent = NEAR_PERCENT;

bool memory_limit_wants_look(uint64_t heap_bytes)
{
    return heap_bytes >= atomic_load_explicit(&next_heap_bytes, memory_order_relaxed);
}

bool memory_limit_has_come_closer(int64_t now_ns, uint64_t heap_bytes)
{
    /* A short process reads nothing. */
    if (!next_ns)
        next_ns = now_ns + READING_GAP_NS;
    if (now_ns < next_ns && !memory_limit_wants_look(heap_bytes))
        return false;
    next_ns = now_ns + READING_GAP_NS;
    struct cgroup_memory memory;
    if (!cgroup_read_memory(&memory)) {
        next_heap_bytes = UINT64_MAX;
        return false;
    }
    uint64_t one_percent = size_max(memory.limit_bytes / PERCENT, 1);
    uint64_t percent = memory.used_bytes / one_percent;
    bool is_alarm = percent >= alarm_percent;
    if (is_alarm)
        alarm_percent = percent + STEP_PERCENT;
    else if (percent < SAFE_PERCENT)
        alarm_percent = NEAR_PERCENT;
    /* Half way there, since the heap is not all that grows. */
    uint64_t step_bytes = (alarm_percent - percent) * one_percent / 2;
    next_heap_bytes = heap_bytes + size_max(step_bytes, SHORTEST_STEP_BYTES);
    return is_alarm;
}
