#include "heapdump/profiler.h"

#include "base/lock.h"
#include "base/message.h"
#include "base/os/os.h"
#include "base/settings.h"
#include "base/side_stack.h"
#include "heapdump/activity.h"
#include "heapdump/block_counting.h"
#include "heapdump/heap_observer.h"
#include "heapdump/live_checkpoint.h"
#include "heapdump/mmap_tracker.h"
#include "heapdump/stack_counters.h"

/* Orders starts and stops. Held only with every signal blocked, and never while waiting for the
 * allocator, so a signal handler may wait for it. */
static struct lock control;
/* What sampling falls back to while the profiler is off. */
static uint64_t idle_interval_bytes = HEAP_OBSERVER_NOT_COUNTING;
/* The counters' sum at the start or the fork. */
static _Atomic uint64_t allocated_at_start;
static int64_t counting_since_ns, last_dump_ns;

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
    activity_end();
    if (idle_interval_bytes == HEAP_OBSERVER_NOT_COUNTING)
        stack_counters_close();
    heap_observer_choose(idle_interval_bytes);
}

struct start {
    activity_listener *listener;
    bool hears_all;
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
    if (!block_counting_open()) {
        report_no_memory();
        return false;
    }
    allocated_at_start = 0;
    counting_since_ns = os_clock_ns(CLOCK_REALTIME);
    activity_begin(start->listener, start->hears_all);
    heap_observer_choose(profile_interval_bytes());
    return true;
}

static void start_on_side_stack(void *context)
{
    struct start *start = context;
    lock_acquire(&control);
    start->succeeded = !activity_is_on() && start_locked(start);
    lock_release(&control);
}

static void start_in_memory_on_side_stack(void *context)
{
    struct start *start = context;
    lock_acquire(&control);
    /* The text needs the rate even while the profiler's own interval is in force. */
    uint32_t rate;
    if (!activity_is_on())
        stack_counters_close();
    start->succeeded = start->idle_interval_bytes == HEAP_OBSERVER_NOT_COUNTING ||
                       (byte_sampler_add_rate(start->idle_interval_bytes, &rate) &&
                        (activity_is_on() || block_counting_open()));
    if (start->succeeded)
        idle_interval_bytes = start->idle_interval_bytes;
    if (!activity_is_on())
        go_idle();
    lock_release(&control);
}

static bool run_start(void (*function)(void *context), struct start start)
{
    if (!side_stack_try(function, &start))
        report_no_memory();
    return start.succeeded;
}

bool heap_profiler_start(activity_listener *listener, bool hears_all)
{
    return run_start(start_on_side_stack,
                     (struct start){.listener = listener, .hears_all = hears_all});
}

void heap_profiler_watch_allocator(void)
{
    heap_observer_apply_choice();
}

bool heap_profiler_sample_in_memory(uint64_t interval_bytes)
{
    bool has_started = run_start(
        start_in_memory_on_side_stack,
        (struct start){.idle_interval_bytes = interval_bytes ?: HEAP_OBSERVER_NOT_COUNTING});
    if (has_started)
        heap_profiler_watch_allocator();
    return has_started;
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
    if (activity_is_on())
        side_stack_run(stop_on_side_stack, NULL);
}

bool heap_profiler_is_running(void)
{
    return activity_is_on();
}

int heap_profiler_write(int descriptor, const struct heap_dump_request *request)
{
    last_dump_ns = os_clock_ns(CLOCK_REALTIME);
    return dump_file_write(descriptor, counting_since_ns, request);
}

void heap_profiler_end_interval(bool is_written)
{
    if (is_written)
        counting_since_ns = last_dump_ns;
    stack_counters_end_reset(!is_written);
}

int heap_profiler_write_live(int descriptor, unsigned number)
{
    return live_checkpoint_write(descriptor, counting_since_ns, number);
}

uint64_t heap_profiler_allocated_bytes(void)
{
    return (stack_counters_read_totals().allocated - allocated_at_start) / WEIGHT_ONE;
}

void heap_profiler_after_fork_in_child(void)
{
    /* Whoever held it is gone. */
    lock_release(&control);
    stack_counters_after_fork_in_child();
    mmap_tracker_after_fork_in_child();
    allocated_at_start = stack_counters_read_totals().allocated;
    counting_since_ns = os_clock_ns(CLOCK_REALTIME);
    if (activity_is_on())
        activity_begin_again();
    heap_observer_after_fork_in_child();
}
