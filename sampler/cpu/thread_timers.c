#include "sampler/cpu/thread_timers.h"

#include "base/numbers.h"
#include "base/os/os.h"
#include "base/os/tasks.h"
#include "base/os/timers.h"

#include <errno.h>
#include <sys/single_threaded.h>

/* How often to look for threads that glibc or a raw clone started past our wrappers. */
#define SEARCH_INTERVAL_NS (100 * NS_PER_MS)

/* One thread's unreported start can hide another's unreported end, so some searches check each. */
enum { SEARCHES_PER_FULL_CHECK = 10 };

int64_t thread_timers_now_ns(const struct thread_timers *timers, const struct cpu_thread *thread)
{
    bool is_wall = timers->plan.kind == CPU_TIMER_WALL;
    return os_clock_ns(is_wall ? CLOCK_MONOTONIC : os_thread_clock(thread->id, OS_CLOCK_EXACT));
}

void thread_timers_advance_perf(struct thread_timers *timers, struct cpu_thread *thread)
{
    /* This takes long enough to swell the share of a 1 ms thread, and is no work of its own. */
    int64_t before_ns = thread_timers_now_ns(timers, thread);
    int error = cpu_timers_advance_perf(&thread->timers, &timers->plan, thread->id);
    if (thread->id == os_thread_id())
        thread->counted_ns += thread_timers_now_ns(timers, thread) - before_ns;
    if (error && task_exists(thread->id))
        timers->faults.perf_error = error;
}

static void start_timers(struct thread_timers *timers, struct cpu_thread *thread)
{
    if (timers->pauses)
        return;
    int error = cpu_timers_start(&thread->timers, &timers->plan, thread->id);
    if (error && task_exists(thread->id))
        timers->faults.timer_error = error;
    if (!error && timers->plan.kind == CPU_TIMER_PERF)
        thread_timers_advance_perf(timers, thread);
    if (!error && thread->is_waiting)
        thread->timer_left_ns = os_timer_stop(thread->timers.timer);
}

void thread_timers_pause(struct thread_timers *timers)
{
    timers->pauses++;
    for (struct cpu_thread *thread = NULL; (thread = cpu_threads_next(thread));)
        cpu_timers_stop(&thread->timers);
}

void thread_timers_resume(struct thread_timers *timers)
{
    if (!timers->pauses || --timers->pauses)
        return;
    for (struct cpu_thread *thread = NULL; (thread = cpu_threads_next(thread));)
        start_timers(timers, thread);
}

void thread_timers_fall_back_to_ticks(struct thread_timers *timers)
{
    thread_timers_pause(timers);
    timers->plan.kind = CPU_TIMER_TICKS;
    timers->plan.period_ns = timers->plan.tick_ns;
    thread_timers_resume(timers);
}

void thread_timers_remove(struct cpu_thread *thread)
{
    cpu_timers_stop(&thread->timers);
    cpu_threads_remove(thread);
}

void thread_timers_add(struct thread_timers *timers, int id, unsigned routine_id)
{
    struct cpu_thread *thread = cpu_threads_find(id);
    if (thread && !routine_id)
        return;
    /* A search has found it a moment ago, or an ended thread had its id. */
    if (thread)
        thread_timers_remove(thread);
    thread = cpu_threads_add(id);
    if (!thread) {
        timers->faults.timer_error = -EAGAIN;
        return;
    }
    thread->routine_id = routine_id;
    if (!routine_id || timers->plan.kind == CPU_TIMER_WALL)
        thread->counted_ns = thread_timers_now_ns(timers, thread);
    start_timers(timers, thread);
}

static void remove_ended(bool trusts_reports)
{
    for (struct cpu_thread *thread = NULL; (thread = cpu_threads_next(thread));) {
        if (!(trusts_reports && thread->routine_id) && !task_exists(thread->id))
            thread_timers_remove(thread);
    }
}

void thread_timers_remove_ended(void)
{
    remove_ended(true);
}

static bool add_found(int id, void *timers)
{
    thread_timers_add(timers, id, 0);
    return true;
}

void thread_timers_search(struct thread_timers *timers)
{
    if (__libc_single_threaded)
        return;
    int64_t now_ns = os_clock_ns(CLOCK_MONOTONIC_COARSE);
    if (now_ns < timers->next_search_ns)
        return;
    timers->next_search_ns = now_ns + SEARCH_INTERVAL_NS;
    /* More records than threads mean that a thread has ended past its destructors, as by a raw
     * exit. */
    size_t tasks = tasks_count();
    bool has_extra_records = tasks && tasks < cpu_threads_count();
    bool is_full_check = ++timers->searches % SEARCHES_PER_FULL_CHECK == 0;
    remove_ended(!has_extra_records && !is_full_check);
    if (tasks > cpu_threads_count())
        tasks_each(add_found, timers);
}
