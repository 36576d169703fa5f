#include "sampler/cpu/timers.h"

#include "base/hash.h"
#include "base/os/os.h"
#include "base/os/reserved_signal.h"
#include "base/os/timers.h"

/* A POSIX timer's signal carries this, which is no address, plus its thread's id. */
#define TAG UINT64_C(0xc9a7e1d300000000)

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
    int64_t interval_ns = plan->kind == CPU_TIMER_PERF ? plan->tick_ns : plan->period_ns;
    os_timer_start(timer, random_phase_ns(interval_ns, thread_id), interval_ns);
    timers->timer = timer;
    timers->has_timer = true;
    return 0;
}

static void stop_perf(struct cpu_timers *timers)
{
    if (timers->perf_page)
        os_perf_timer_delete(timers->perf_page);
    timers->perf_page = NULL;
    timers->perf_is_first = false;
}

int cpu_timers_advance_perf(struct cpu_timers *timers, const struct cpu_timer_plan *plan,
                            int thread_id)
{
    bool repeats = timers->perf_is_first;
    stop_perf(timers);
    int64_t period_ns = repeats ? plan->period_ns : random_phase_ns(plan->period_ns, thread_id);
    int error =
        os_perf_timer_create(thread_id, RESERVED_SIGNAL, period_ns, repeats, &timers->perf_page);
    timers->perf_is_first = !error && !repeats;
    return error;
}

void cpu_timers_stop(struct cpu_timers *timers)
{
    stop_perf(timers);
    if (timers->has_timer)
        os_timer_delete(timers->timer);
    *timers = (struct cpu_timers){0};
}
