#include "sampler/cpu/roster.h"

#include "base/numbers.h"
#include "base/os/os.h"
#include "base/os/tasks.h"
#include "base/os/timers.h"

#include <errno.h>
#include <sys/single_threaded.h>

/* How often to look for threads that glibc or a raw clone started past our guards. */
#define SEARCH_INTERVAL_NS (100 * NS_PER_MS)

/* One thread's unreported start can hide another's unreported end, so some searches check each. */
enum { SEARCHES_PER_ROLL_CALL = 10 };

int64_t cpu_roster_now_ns(const struct cpu_roster *roster, const struct cpu_thread *thread)
{
    bool is_wall = roster->plan.kind == CPU_TIMER_WALL;
    return os_clock_ns(is_wall ? CLOCK_MONOTONIC : os_thread_clock(thread->id, OS_CLOCK_EXACT));
}

void cpu_roster_advance_perf(struct cpu_roster *roster, struct cpu_thread *thread)
{
    /* This takes long enough to swell the share of a 1 ms thread, and is no work of its own. */
    int64_t before_ns = cpu_roster_now_ns(roster, thread);
    int error = cpu_timers_advance_perf(&thread->timers, &roster->plan, thread->id);
    if (thread->id == os_thread_id())
        thread->counted_ns += cpu_roster_now_ns(roster, thread) - before_ns;
    if (error && task_exists(thread->id))
        roster->faults.perf_error = error;
}

static void start_timers(struct cpu_roster *roster, struct cpu_thread *thread)
{
    if (roster->pauses)
        return;
    int error = cpu_timers_start(&thread->timers, &roster->plan, thread->id);
    if (error && task_exists(thread->id))
        roster->faults.timer_error = error;
    if (!error && roster->plan.kind == CPU_TIMER_PERF)
        cpu_roster_advance_perf(roster, thread);
    if (!error && thread->is_waiting)
        thread->timer_left_ns = os_timer_stop(thread->timers.timer);
}

void cpu_roster_pause(struct cpu_roster *roster)
{
    roster->pauses++;
    for (struct cpu_thread *thread = NULL; (thread = cpu_threads_next(thread));)
        cpu_timers_stop(&thread->timers);
}

void cpu_roster_resume(struct cpu_roster *roster)
{
    if (!roster->pauses || --roster->pauses)
        return;
    for (struct cpu_thread *thread = NULL; (thread = cpu_threads_next(thread));)
        start_timers(roster, thread);
}

void cpu_roster_fall_back_to_ticks(struct cpu_roster *roster)
{
    cpu_roster_pause(roster);
    roster->plan.kind = CPU_TIMER_TICKS;
    roster->plan.period_ns = roster->plan.tick_ns;
    cpu_roster_resume(roster);
}

void cpu_roster_remove(struct cpu_thread *thread)
{
    cpu_timers_stop(&thread->timers);
    cpu_threads_remove(thread);
}

void cpu_roster_add(struct cpu_roster *roster, int id, unsigned family)
{
    struct cpu_thread *thread = cpu_threads_find(id);
    if (thread && !family)
        return;
    /* A search has found it a moment ago, or an ended thread had its id. */
    if (thread)
        cpu_roster_remove(thread);
    thread = cpu_threads_add(id);
    if (!thread) {
        roster->faults.timer_error = -EAGAIN;
        return;
    }
    thread->family = family;
    if (!family || roster->plan.kind == CPU_TIMER_WALL)
        thread->counted_ns = cpu_roster_now_ns(roster, thread);
    start_timers(roster, thread);
}

static void remove_ended(bool trusts_reports)
{
    for (struct cpu_thread *thread = NULL; (thread = cpu_threads_next(thread));) {
        if (!(trusts_reports && thread->family) && !task_exists(thread->id))
            cpu_roster_remove(thread);
    }
}

void cpu_roster_remove_ended(void)
{
    remove_ended(true);
}

static bool add_found(int id, void *roster)
{
    cpu_roster_add(roster, id, 0);
    return true;
}

void cpu_roster_search(struct cpu_roster *roster)
{
    if (__libc_single_threaded)
        return;
    int64_t now_ns = os_clock_ns(CLOCK_MONOTONIC_COARSE);
    if (now_ns < roster->next_search_ns)
        return;
    roster->next_search_ns = now_ns + SEARCH_INTERVAL_NS;
    /* Records to spare mean that a thread has ended past its destructors, as by a raw exit. */
    size_t tasks = tasks_count();
    bool has_spares = tasks && tasks < cpu_threads_count();
    bool is_roll_call = ++roster->searches % SEARCHES_PER_ROLL_CALL == 0;
    remove_ended(!has_spares && !is_roll_call);
    if (tasks > cpu_threads_count())
        tasks_each(add_found, roster);
}
