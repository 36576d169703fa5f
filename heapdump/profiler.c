#include "heapdump/profiler.h"

#include "base/lock.h"
#include "base/message.h"
#include "base/settings.h"
#include "base/side_stack.h"
#include "heapdump/heap_observer.h"
#include "heapdump/mmap_tracker.h"
#include "heapdump/series.h"
#include "heapdump/stack_counters.h"

/* Orders starts and stops. Held only with every signal blocked, and never while waiting for the
 * allocator, so a signal handler may wait for it. */
static struct lock control;
/* What sampling falls back to while the profiler is off. */
static uint64_t idle_interval_bytes = HEAP_OBSERVER_NOT_COUNTING;
/* The ledger's sum at the start or the fork. */
static _Atomic uint64_t allocated_at_start;

static uint64_t profile_interval_bytes(void)
{
    if (settings.heap_only_mmap)
        return HEAP_OBSERVER_NOT_COUNTING;
    return settings.heap_sample_interval_bytes == SETTING_UNSET
               ? SAMPLE_INTERVAL_ADAPTIVE
               : (uint64_t)settings.heap_sample_interval_bytes;
}

static void go_idle(void)
{
    series_close();
    if (idle_interval_bytes == HEAP_OBSERVER_NOT_COUNTING)
        stack_counters_close();
    heap_observer_choose(idle_interval_bytes);
}

struct start {
    const char *prefix;
    unsigned last_dump_number;
    uint64_t idle_interval_bytes;
    bool succeeded;
};

static void report_no_memory(void)
{
    message_print("cannot start the heap profiler: out of memory");
}

static bool start_locked(const struct start *start)
{
    stack_counters_close();
    if (!stack_counters_open()) {
        report_no_memory();
        return false;
    }
    allocated_at_start = 0;
    series_open(start->prefix, start->last_dump_number);
    heap_observer_choose(profile_interval_bytes());
    return true;
}

static void start_on_side_stack(void *context)
{
    struct start *start = context;
    lock_acquire(&control);
    start->succeeded = !series_is_open() && start_locked(start);
    lock_release(&control);
}

static void start_in_memory_on_side_stack(void *context)
{
    struct start *start = context;
    lock_acquire(&control);
    /* The text needs the rate even while the profiler's own interval is in force. */
    uint32_t rate;
    if (!series_is_open())
        stack_counters_close();
    start->succeeded = byte_sampler_add_rate(start->idle_interval_bytes, &rate) &&
                       (series_is_open() || stack_counters_open());
    if (start->succeeded)
        idle_interval_bytes = start->idle_interval_bytes;
    if (!series_is_open())
        go_idle();
    lock_release(&control);
}

static bool run_start(void (*function)(void *context), struct start start)
{
    if (!side_stack_try(function, &start))
        report_no_memory();
    if (start.succeeded)
        heap_observer_apply_choice();
    return start.succeeded;
}

bool heap_profiler_start(const char *prefix, unsigned last_dump_number)
{
    return run_start(start_on_side_stack,
                     (struct start){.prefix = prefix, .last_dump_number = last_dump_number});
}

bool heap_profiler_sample_in_memory(uint64_t interval_bytes)
{
    return run_start(start_in_memory_on_side_stack,
                     (struct start){.idle_interval_bytes = interval_bytes});
}

static void stop_on_side_stack(void *unused)
{
    (void)unused;
    lock_acquire(&control);
    go_idle();
    lock_release(&control);
}

void heap_profiler_stop(void)
{
    if (series_is_open())
        side_stack_run(stop_on_side_stack, NULL);
}

bool heap_profiler_is_running(void)
{
    return series_is_open();
}

bool heap_profiler_dump(const struct heap_dump_request *request)
{
    return series_dump(request);
}

void heap_profiler_tick(void)
{
    series_tick();
}

void heap_profiler_on_tick(void (*hook)(void))
{
    series_on_tick(hook);
}

uint64_t heap_profiler_allocated_bytes(void)
{
    return (stack_counters_read_totals().allocated - allocated_at_start) / WEIGHT_ONE;
}

static void resume_on_side_stack(void *prefix)
{
    if (prefix)
        series_open(prefix, 0);
    else
        go_idle();
}

void heap_profiler_after_fork_in_child(const char *prefix)
{
    bool was_running = series_is_open();
    /* Whoever held a lock is gone. */
    lock_release(&control);
    series_after_fork_in_child();
    stack_counters_after_fork_in_child();
    mmap_tracker_after_fork_in_child();
    allocated_at_start = stack_counters_read_totals().allocated;
    if (was_running)
        side_stack_run(resume_on_side_stack, (void *)prefix);
    heap_observer_after_fork_in_child();
}
