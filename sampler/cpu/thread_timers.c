#include "sampler/cpu/thread_timers.h"

#include "base/numbers.h"
#include "base/os/os.h"
#include "base/os/signals.h"
#include "base/os/tasks.h"
#include "base/os/timers.h"
#include "malloc/control.h"

#include <errno.h>

/* How often to look for threads that glibc or a raw clone started past our wrappers. */
#define SEARCH_INTERVAL_NS (100 * NS_PER_MS)

/* One thread's unreported start can hide another's unreported end, so some searches check each. */
enum { SEARCHES_PER_FULL_CHECK = 10 };

enum { MAX_SILENT_PERIODS = 16 };

int64_t thread_timers_now_ns(const struct thread_timers *timers, const struct cpu_thread *thread)
{
    bool is_wall = timers->plan.kind == CPU_TIMER_WALL;
    return os_clock_ns(is_wall ? CLOCK_MONOTONIC : os_thread_clock(thread->id, OS_CLOCK_EXACT));
}

static bool is_mixed(const struct thread_timers *timers)
{
    return timers->plan.kind == CPU_TIMER_MIXED;
}

static int64_t ticks_ns(const struct cpu_thread *thread)
{
    return os_clock_ns(os_thread_clock(thread->id, OS_CLOCK_ALL_TICKS));
}

static void check_ticks_from(struct cpu_thread *thread, int64_t now_ns)
{
    thread->checked_ns = now_ns;
    thread->checked_ticks_ns = ticks_ns(thread);
}

static void add_perf(struct thread_timers *timers, struct cpu_thread *thread)
{
    /* This takes long enough to swell the share of a 1 ms thread, and is no work of its own. */
    int64_t before_ns = thread_timers_now_ns(timers, thread);
    timers->budget.events -= thread->timers.perf_page && is_mixed(timers);
    thread->silent_ns = 0;
    bool has_led = thread->timers.perf_leads;
    int error = cpu_timers_add_perf(&thread->timers, &timers->plan, thread->id);
    if (thread->id == os_thread_id())
        thread->counted_ns += thread_timers_now_ns(timers, thread) - before_ns;
    if (error && is_mixed(timers))
        perf_budget_note_error(&timers->budget, error);
    else if (error && task_exists(thread->id))
        timers->faults.perf_error = error;
    timers->budget.events += !error && is_mixed(timers);
    if (error && has_led)
        check_ticks_from(thread, before_ns);
}

static void start_timers(struct thread_timers *timers, struct cpu_thread *thread)
{
    if (timers->pauses || timers->plan.kind == CPU_TIMER_ITIMER)
        return;
    int error = cpu_timers_start(&thread->timers, &timers->plan, thread->id);
    if (error && task_exists(thread->id))
        timers->faults.timer_error = error;
    if (error)
        return;
    if (timers->plan.kind == CPU_TIMER_PERF ||
        (is_mixed(timers) && perf_budget_grant(&timers->budget, true)))
        add_perf(timers, thread);
    if (thread->is_waiting)
        cpu_timers_hold(&thread->timers);
}

static void stop_timers(struct thread_timers *timers, struct cpu_thread *thread)
{
    timers->budget.events -= thread->timers.perf_page && is_mixed(timers);
    cpu_timers_stop(&thread->timers);
}

void thread_timers_pause(struct thread_timers *timers)
{
    if (!timers->pauses++ && timers->plan.kind == CPU_TIMER_ITIMER) {
        os_itimer_stop(timers->plan.period_ns);
        /* It would outlive an exec, and kill the new program. */
        os_signal_discard_pending(SIGPROF);
    }
    for (struct cpu_thread *thread = NULL; (thread = cpu_threads_next(thread));) {
        /* Ticks have had no say in its shares so far. */
        if (thread->timers.perf_leads)
            check_ticks_from(thread, thread_timers_now_ns(timers, thread));
        stop_timers(timers, thread);
    }
}

void thread_timers_resume(struct thread_timers *timers)
{
    if (!timers->pauses || --timers->pauses)
        return;
    if (timers->plan.kind == CPU_TIMER_ITIMER)
        timers->faults.timer_error = os_itimer_start(timers->plan.period_ns);
    for (struct cpu_thread *thread = NULL; (thread = cpu_threads_next(thread));)
        start_timers(timers, thread);
}

void thread_timers_fall_back(struct thread_timers *timers, enum cpu_timer_kind kind)
{
    thread_timers_pause(timers);
    timers->plan.kind = kind;
    if (timers->plan.period_ns < timers->plan.tick_ns)
        timers->plan.period_ns = timers->plan.tick_ns;
    thread_timers_resume(timers);
}

int64_t thread_timers_check_ticks(const struct thread_timers *timers, struct cpu_thread *thread,
                                  int64_t now_ns)
{
    int64_t tick_ns = timers->plan.tick_ns, cpu_ns = now_ns - thread->checked_ns;
    if (timers->plan.kind == CPU_TIMER_WALL || thread->timers.perf_leads ||
        cpu_ns < TICK_BIAS_MIN_CPU_TICKS * tick_ns)
        return 0;
    int64_t found_ns = -thread->checked_ticks_ns;
    check_ticks_from(thread, now_ns);
    found_ns += thread->checked_ticks_ns;
    return tick_bias_in_count(found_ns / tick_ns, cpu_ns / tick_ns) ? cpu_ns : 0;
}

/* Returns the CPU time of a window that this sample has filled, if that is in step. */
static int64_t add_to_window(const struct thread_timers *timers, struct cpu_thread *thread,
                             int64_t now_ns)
{
    struct tick_window *window = &thread->window;
    int64_t tick_ns = timers->plan.tick_ns, wall_ns = os_clock_ns(CLOCK_MONOTONIC), in_step_ns = 0;
    int64_t span_ns = wall_ns - window->start_ns, cpu_ns = now_ns - window->start_cpu_ns;
    struct os_switches switches = os_thread_switches();
    if (window->start_ns) {
        window->ticks[window->count++] = (uint32_t)((span_ns + tick_ns / 2) / tick_ns);
        int64_t waits = switches.waits - window->start_switches.waits;
        bool is_constant =
            perf_budget_switches_constantly(switches.all - window->start_switches.all, span_ns);
        /* It loses its event at once, and gets one back only after a whole window. */
        thread->switches_often |= is_constant;
        if (window->count < TICK_BIAS_WINDOW)
            return 0;
        thread->switches_often = is_constant || perf_budget_waits_often(waits, span_ns);
        if (!thread->timers.perf_leads && tick_bias_in_cycle(window, cpu_ns / tick_ns, waits))
            in_step_ns = cpu_ns;
    }
    *window = (struct tick_window){
        .start_ns = wall_ns, .start_cpu_ns = now_ns, .start_switches = switches};
    return in_step_ns;
}

static void choose_mixed_timers(struct thread_timers *timers, struct cpu_thread *thread, int code,
                                int64_t now_ns)
{
    if (thread->timers.perf_page && thread->switches_often) {
        cpu_timers_remove_perf(&thread->timers, &timers->plan);
        timers->budget.events--;
        check_ticks_from(thread, now_ns);
    } else if (code == POLL_IN) {
        cpu_timers_let_perf_lead(&thread->timers, &timers->plan);
    } else if (thread->timers.has_timer && !thread->timers.perf_page && !thread->switches_often &&
               perf_budget_grant(&timers->budget, false)) {
        add_perf(timers, thread);
    }
}

void thread_timers_after_user_tick(struct thread_timers *timers, struct cpu_thread *thread)
{
    /* An event's last signal may go astray, as when the queue is full. */
    thread->silent_ns += timers->plan.tick_ns;
    if (thread->timers.perf_is_first ||
        (is_mixed(timers) && thread->silent_ns > MAX_SILENT_PERIODS * timers->plan.period_ns))
        add_perf(timers, thread);
}

int64_t thread_timers_after_sample(struct thread_timers *timers, struct cpu_thread *thread,
                                   int code, int64_t now_ns)
{
    if (code != SI_TIMER)
        thread->silent_ns = 0;
    bool may_have_ended =
        thread->timers.perf_is_first || (is_mixed(timers) && thread->timers.perf_page);
    if (code == POLL_HUP && may_have_ended && !thread->switches_often)
        add_perf(timers, thread);
    if (timers->plan.kind == CPU_TIMER_WALL || timers->plan.kind == CPU_TIMER_PERF)
        return 0;
    int64_t in_step_ns = add_to_window(timers, thread, now_ns);
    if (is_mixed(timers))
        choose_mixed_timers(timers, thread, code, now_ns);
    return in_step_ns;
}

void thread_timers_remove(struct thread_timers *timers, struct cpu_thread *thread)
{
    stop_timers(timers, thread);
    cpu_threads_remove(thread);
}

void thread_timers_add(struct thread_timers *timers, int id, unsigned routine_id)
{
    struct cpu_thread *thread = cpu_threads_find(id);
    if (thread && !routine_id)
        return;
    /* A search has found it a moment ago, or an ended thread had its id. */
    if (thread)
        thread_timers_remove(timers, thread);
    thread = cpu_threads_add(id);
    if (!thread) {
        timers->faults.timer_error = -EAGAIN;
        return;
    }
    thread->routine_id = routine_id;
    if (!routine_id || timers->plan.kind == CPU_TIMER_WALL)
        thread->counted_ns = thread_timers_now_ns(timers, thread);
    if (!routine_id)
        check_ticks_from(thread, thread->counted_ns);
    start_timers(timers, thread);
}

static void remove_ended(struct thread_timers *timers, bool trusts_reports)
{
    for (struct cpu_thread *thread = NULL; (thread = cpu_threads_next(thread));) {
        if (!(trusts_reports && thread->routine_id) && !task_exists(thread->id))
            thread_timers_remove(timers, thread);
    }
}

void thread_timers_remove_ended(struct thread_timers *timers)
{
    remove_ended(timers, true);
}

static bool add_found(int id, void *timers)
{
    int own_id = tasks_own_thread();
    if (id != own_id && own_id != TASKS_OWN_THREAD_STARTS)
        thread_timers_add(timers, id, 0);
    return true;
}

static void add_if_alive(int id, void *timers)
{
    if (!cpu_threads_find(id) && task_exists(id))
        add_found(id, timers);
}

static void search_without_proc(struct thread_timers *timers)
{
    add_if_alive(os_process_id(), timers);
    malloc_each_thread(add_if_alive, timers);
}

void thread_timers_search(struct thread_timers *timers)
{
    if (tasks_never_had_threads())
        return;
    int64_t now_ns = os_clock_ns(CLOCK_MONOTONIC_COARSE);
    if (now_ns < timers->next_search_ns)
        return;
    timers->next_search_ns = now_ns + SEARCH_INTERVAL_NS;
    /* More records than threads mean that a thread has ended past its destructors, as by a raw
     * exit. */
    size_t tasks = tasks_count();
    tasks -= tasks && tasks_own_thread();
    bool has_extra_records = tasks && tasks < cpu_threads_count();
    bool is_full_check = ++timers->searches % SEARCHES_PER_FULL_CHECK == 0;
    remove_ended(timers, !has_extra_records && !is_full_check);
    if (!tasks)
        search_without_proc(timers);
    else if (tasks > cpu_threads_count())
        tasks_each(add_found, timers);
}
