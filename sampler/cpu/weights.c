#include "sampler/cpu/weights.h"

enum {
    /* Owed for longer than this, the time was not the kernel's: the event missed some periods. */
    MAX_OWED_STEPS = 8,
    /* A longer tail means that the thread's signals do not arrive, so no sample speaks for it. */
    MAX_TAIL_STEPS = 16,
};

/* How long it takes for both the period to pass and a tick to come. */
static int64_t step_ns(const struct cpu_timer_plan *plan)
{
    return plan->period_ns > plan->tick_ns ? plan->period_ns : plan->tick_ns;
}

static void charge(struct cpu_sample_table *table, struct cpu_thread *thread,
                   const struct cpu_key *key, int64_t count, int64_t ns)
{
    if (thread->has_sample)
        cpu_sample_table_add(table, key, count, ns);
    else
        cpu_sample_table_add_first(table, key, ns);
    thread->has_sample = true;
}

static int64_t take_elapsed_ns(struct cpu_thread *thread, int64_t now_ns)
{
    int64_t elapsed_ns = now_ns - thread->counted_ns + thread->system_owed_ns;
    thread->counted_ns = now_ns;
    thread->system_owed_ns = 0;
    return elapsed_ns;
}

static int64_t nearest_periods(int64_t ns, const struct cpu_thread *thread)
{
    int64_t period_ns = thread->timers.perf_period_ns;
    return (ns + period_ns / 2) / period_ns;
}

void cpu_weigh_sample(struct cpu_sample_table *table, struct cpu_thread *thread,
                      const struct cpu_key *key, int64_t now_ns)
{
    charge(table, thread, key, 1, take_elapsed_ns(thread, now_ns));
}

void cpu_weigh_user_sample(struct cpu_sample_table *table, const struct cpu_timer_plan *plan,
                           struct cpu_thread *thread, const struct cpu_key *key, int64_t now_ns)
{
    int64_t periods = nearest_periods(now_ns - thread->counted_ns, thread);
    /* Signals queue up while they are blocked, and then arrive all at once. */
    if (!periods && thread->has_sample)
        return;
    int64_t owed_ns =
        thread->system_owed_ns + (periods ? periods - 1 : 0) * thread->timers.perf_period_ns;
    if (owed_ns > MAX_OWED_STEPS * step_ns(plan))
        owed_ns = 0;
    charge(table, thread, key, 1, take_elapsed_ns(thread, now_ns) - owed_ns);
    thread->system_owed_ns = owed_ns;
}

void cpu_weigh_kernel_tick(struct cpu_sample_table *table, struct cpu_thread *thread,
                           const struct cpu_key *key, int64_t now_ns)
{
    /* The period that is under way may yet end in user mode. */
    int64_t under_way_ns = (now_ns - thread->counted_ns) % thread->timers.perf_period_ns;
    int64_t ns = take_elapsed_ns(thread, now_ns - under_way_ns);
    if (ns)
        cpu_sample_table_add(table, key, nearest_periods(ns, thread), ns);
}

void cpu_weigh_wait(struct cpu_sample_table *table, const struct cpu_timer_plan *plan,
                    struct cpu_thread *thread, int64_t now_ns)
{
    int64_t samples = now_ns / plan->period_ns - thread->wait_start_ns / plan->period_ns;
    cpu_sample_table_add(table, &thread->wait, samples, now_ns - thread->wait_start_ns);
    thread->counted_ns += now_ns - thread->wait_start_ns;
    thread->wait_start_ns = now_ns;
}

void cpu_weigh_tail(struct cpu_sample_table *table, const struct cpu_timer_plan *plan,
                    struct cpu_thread *thread, int64_t now_ns)
{
    if (thread->is_waiting)
        cpu_weigh_wait(table, plan, thread, now_ns);
    int64_t ns = take_elapsed_ns(thread, now_ns);
    if (ns > MAX_TAIL_STEPS * step_ns(plan))
        cpu_sample_table_add(table, &(struct cpu_key){.stack = STACK_UNSAMPLED_ID}, 0, ns);
    else
        cpu_sample_table_add_to_pool(table, thread->routine_id, ns);
    thread->has_sample = false;
}
