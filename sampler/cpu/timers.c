#include "sampler/cpu/timers.h"

#include "base/hash.h"
#include "base/numbers.h"
#include "base/os/os.h"
#include "base/os/reserved_signal.h"
#include "base/os/timers.h"
#include "base/settings.h"

/* A POSIX timer's signal carries this, which is no address, plus its thread's id. */
#define TAG UINT64_C(0xc9a7e1d300000000)

/* An event ends after so many signals, and the next one has another period. That keeps it out of
 * step with any loop. And it bounds what queues up in a thread that blocks the signal by a raw
 * call, as glibc's own do, which would in time use up the whole user's limit. */
enum { MIXED_EVENT_SIGNALS = 32 };

struct cpu_timer_plan cpu_timer_plan_from_settings(void)
{
    struct cpu_timer_plan plan = {CPU_TIMER_MIXED, NS_PER_SECOND / settings.cpu_frequency_hz,
                                  os_tick_ns()};
    if (settings.cpu_realtime)
        plan.kind = CPU_TIMER_WALL;
    else if (!settings.cpu_per_thread_timers)
        plan.kind = CPU_TIMER_ITIMER;
    else if (plan.period_ns < plan.tick_ns)
        plan.kind = CPU_TIMER_PERF;
    return plan;
}

int cpu_timers_target(const siginfo_t *info)
{
    if (info->si_code == POLL_IN || info->si_code == POLL_HUP)
        return os_thread_id();
    uint64_t id = (uintptr_t)info->si_value.sival_ptr - TAG;
    return info->si_code == SI_TIMER && id <= INT32_MAX ? (int)id : 0;
}

/* Between 1 and the period. Without it, threads shorter than a period would get no samples. */
static int64_t random_phase_ns(int64_t period_ns, int thread_id)
{
    uint64_t seed = hash_mix((uint64_t)thread_id) + (uint64_t)os_clock_ns(CLOCK_MONOTONIC);
    return 1 + (int64_t)(hash_mix(seed) % (uint64_t)period_ns);
}

/* Within a tenth of the plan's, or a fiftieth for an event that stays and so sets the rate. */
static int64_t random_perf_period_ns(const struct cpu_timer_plan *plan, int thread_id)
{
    enum { MIXED_SPREAD_ONE_IN = 10, LASTING_SPREAD_ONE_IN = 50 };
    int64_t spread_ns = plan->period_ns / (plan->kind == CPU_TIMER_MIXED ? MIXED_SPREAD_ONE_IN
                                                                         : LASTING_SPREAD_ONE_IN);
    return plan->period_ns - spread_ns + random_phase_ns(2 * spread_ns, thread_id);
}

static int64_t interval_ns(const struct cpu_timers *timers, const struct cpu_timer_plan *plan)
{
    return timers->perf_leads ? plan->tick_ns : plan->period_ns;
}

int cpu_timers_start(struct cpu_timers *timers, const struct cpu_timer_plan *plan, int thread_id)
{
    /* Timers are checked only at ticks. On the exact clock a short thread would need a tick after
     * its timer has run out; on the clock of ticks, its chance is in proportion to its time. */
    clockid_t clock = plan->kind == CPU_TIMER_WALL ? CLOCK_MONOTONIC
                                                   : os_thread_clock(thread_id, OS_CLOCK_ALL_TICKS);
    int timer =
        os_timer_create(clock, thread_id, RESERVED_SIGNAL, (void *)(TAG + (unsigned)thread_id));
    if (timer < 0)
        return timer;
    *timers = (struct cpu_timers){.has_timer = true, .timer = timer};
    os_timer_start(timer, random_phase_ns(plan->period_ns, thread_id), plan->period_ns);
    return 0;
}

void cpu_timers_stop(struct cpu_timers *timers)
{
    if (timers->perf_page)
        os_perf_timer_delete(timers->perf_page);
    if (timers->has_timer)
        os_timer_delete(timers->timer);
    *timers = (struct cpu_timers){0};
}

void cpu_timers_hold(struct cpu_timers *timers)
{
    if (timers->has_timer)
        timers->held_ns = os_timer_stop(timers->timer);
}

void cpu_timers_release(struct cpu_timers *timers, const struct cpu_timer_plan *plan)
{
    /* A timer that had just run out reads as stopped. */
    int64_t every_ns = interval_ns(timers, plan);
    if (timers->has_timer)
        os_timer_start(timers->timer, timers->held_ns ?: every_ns, every_ns);
}

static void set_lead(struct cpu_timers *timers, const struct cpu_timer_plan *plan, bool perf_leads)
{
    if (timers->perf_leads == perf_leads)
        return;
    timers->perf_leads = perf_leads;
    /* A period below the tick has it fire at every tick already. */
    if (plan->period_ns > plan->tick_ns)
        os_timer_start(timers->timer, interval_ns(timers, plan), interval_ns(timers, plan));
}

int cpu_timers_add_perf(struct cpu_timers *timers, const struct cpu_timer_plan *plan, int thread_id)
{
    bool is_mixed = plan->kind == CPU_TIMER_MIXED, is_first = !is_mixed && !timers->perf_is_first;
    int64_t period_ns = timers->perf_period_ns = random_perf_period_ns(plan, thread_id);
    bool leads = !is_mixed || timers->perf_leads;
    if (timers->perf_page)
        os_perf_timer_delete(timers->perf_page);
    timers->perf_page = NULL;
    int error = os_perf_timer_create(thread_id, RESERVED_SIGNAL,
                                     is_first ? random_phase_ns(period_ns, thread_id) : period_ns,
                                     is_mixed ? MIXED_EVENT_SIGNALS : is_first, &timers->perf_page);
    timers->perf_is_first = !error && is_first;
    set_lead(timers, plan, !error && leads);
    return error;
}

void cpu_timers_remove_perf(struct cpu_timers *timers, const struct cpu_timer_plan *plan)
{
    if (timers->perf_page)
        os_perf_timer_delete(timers->perf_page);
    timers->perf_page = NULL;
    timers->perf_is_first = false;
    set_lead(timers, plan, false);
}

void cpu_timers_let_perf_lead(struct cpu_timers *timers, const struct cpu_timer_plan *plan)
{
    set_lead(timers, plan, timers->perf_page != NULL);
}
