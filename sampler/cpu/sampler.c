#include "sampler/cpu/sampler.h"

#include "base/os/os.h"
#include "base/os/reserved_signal.h"
#include "base/os/signals.h"
#include "base/os/timers.h"
#include "base/side_stack.h"
#include "sampler/cpu/interruption.h"
#include "sampler/cpu/weights.h"
#include "sampler/stack/allocator_leaf.h"
#include "sampler/stack/capture.h"

#include <errno.h>

static struct lock lock;
static atomic_int owner_pid; /* 0 while stopped */
static bool is_abandoned;
atomic_bool cpu_sampler_holds_waits;
static void (*_Atomic resume_call)(ucontext_t *context);
static struct sampler {
    struct cpu_sampler_config config;
    struct thread_timers timers;
    struct cpu_sample_table *table;
    int64_t start_ns;
    int64_t process_start_ns;
} sampler;
static const struct cpu_timer_plan *const plan = &sampler.timers.plan;

bool cpu_sampler_may_be_running(void)
{
    return atomic_load_explicit(&owner_pid, memory_order_relaxed);
}

bool cpu_sampler_is_running(void)
{
    int pid = atomic_load_explicit(&owner_pid, memory_order_relaxed);
    return pid && pid == os_process_id();
}

/* Takes the lock if the sampler runs. */
static bool enter(uint64_t *mask)
{
    if (!cpu_sampler_is_running())
        return false;
    *mask = os_signal_safe_lock(&lock);
    if (owner_pid)
        return true;
    os_signal_safe_unlock(&lock, *mask);
    return false;
}

static void leave(uint64_t mask)
{
    os_signal_safe_unlock(&lock, mask);
}

/* Threads and their timers */

static int64_t thread_now_ns(const struct cpu_thread *thread)
{
    return thread_timers_now_ns(&sampler.timers, thread);
}

static void weigh_tail(struct cpu_sample_table *table, struct cpu_thread *thread, int64_t now_ns)
{
    table->in_step_ns += thread_timers_check_ticks(&sampler.timers, thread, now_ns);
    cpu_weigh_tail(table, plan, thread, now_ns);
}

void cpu_sampler_pause(void)
{
    uint64_t mask;
    if (!enter(&mask))
        return;
    thread_timers_pause(&sampler.timers);
    leave(mask);
}

void cpu_sampler_resume(void)
{
    uint64_t mask;
    if (!enter(&mask))
        return;
    thread_timers_resume(&sampler.timers);
    leave(mask);
}

/* A thread's start and end touch only its own record and timers. Ticks do no harm in a process that
 * counts as stopped, so with them there is no need to ask the kernel which process this is. */
static bool enter_for_own_thread(void)
{
    if (!cpu_sampler_may_be_running() || is_abandoned)
        return false;
    lock_acquire(&lock);
    if (owner_pid && (plan->kind == CPU_TIMER_TICKS || cpu_sampler_is_running()))
        return true;
    lock_release(&lock);
    return false;
}

void cpu_sampler_add_thread(unsigned routine_id)
{
    if (!enter_for_own_thread())
        return;
    thread_timers_add(&sampler.timers, os_libc_thread_id(), routine_id);
    lock_release(&lock);
}

void cpu_sampler_remove_thread(void)
{
    if (!enter_for_own_thread())
        return;
    struct cpu_thread *thread = cpu_threads_find(os_libc_thread_id());
    if (thread) {
        weigh_tail(sampler.table, thread, thread_now_ns(thread));
        thread_timers_remove(&sampler.timers, thread);
    }
    lock_release(&lock);
}

/* Samples */

static struct cpu_key key_of(const struct cpu_thread *thread, stack_id stack)
{
    const struct cpu_sampler_config *config = &sampler.config;
    if (config->filter && !config->filter(config->filter_argument))
        return (struct cpu_key){.stack = CPU_STACK_REFUSED, .routine_id = thread->routine_id};
    struct cpu_key key = {stack, cpu_labels_of_thread(), thread->routine_id, false, {0}};
    os_thread_name(key.thread_name);
    return key;
}

static bool tick_was_in_kernel(struct cpu_thread *thread)
{
    int64_t all_ns = os_clock_ns(os_thread_clock(thread->id, OS_CLOCK_ALL_TICKS));
    int64_t system_ns = all_ns - os_clock_ns(os_thread_clock(thread->id, OS_CLOCK_USER_TICKS));
    bool advanced = system_ns > thread->system_ticks_ns;
    thread->system_ticks_ns = system_ns;
    return advanced;
}

/* Where a perf event leads, most ticks find the thread in user mode and need no stack. */
static bool is_spare_tick(int thread_id)
{
    lock_acquire(&lock);
    struct cpu_thread *thread = owner_pid ? cpu_threads_find(thread_id) : NULL;
    bool is_spare = thread && thread->timers.perf_leads && !tick_was_in_kernel(thread);
    if (is_spare)
        thread_timers_after_user_tick(&sampler.timers, thread);
    lock_release(&lock);
    return is_spare;
}

/* A call that has just returned counts as a wait if the thread has mostly been off the CPU. */
static bool was_waiting(struct cpu_thread *thread, const ucontext_t *context, int64_t now_ns)
{
    int64_t cpu_ns = -thread->sampled_cpu_ns;
    thread->sampled_cpu_ns = os_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    cpu_ns += thread->sampled_cpu_ns;
    return interruption_is_in_call(context) ||
           (2 * cpu_ns < now_ns - thread->counted_ns && interruption_is_after_call(context));
}

static void record_sample(struct cpu_thread *thread, stack_id stack, int code,
                          const ucontext_t *context)
{
    struct cpu_key key = key_of(thread, stack);
    int64_t now_ns = thread_now_ns(thread);
    key.is_waiting = plan->kind == CPU_TIMER_WALL && was_waiting(thread, context, now_ns);
    bool perf_has_led = thread->timers.perf_leads;
    if (!perf_has_led)
        cpu_weigh_sample(sampler.table, thread, &key, now_ns);
    else if (code == SI_TIMER)
        cpu_weigh_kernel_tick(sampler.table, thread, &key, now_ns);
    else
        cpu_weigh_user_sample(sampler.table, plan, thread, &key, now_ns);
    sampler.table->in_step_ns += thread_timers_after_sample(&sampler.timers, thread, code, now_ns);
    /* Earlier ticks in the kernel have been charged. */
    if (!perf_has_led && thread->timers.perf_leads)
        tick_was_in_kernel(thread);
}

struct interruption {
    int thread_id;
    int code;
    ucontext_t *context;
};

/* A deep Python stack can take longer to read than a short period lasts, and the thread would never
 * run again. So it gets as much time as the capture took, during which that stack counts again. */
static stack_id capture_or_repeat(const ucontext_t *context)
{
    enum { MAX_REST_NS = 1000 * 1000 }; /* a longer capture has probably been preempted */
    static __thread int64_t rests_until_ns;
    static __thread stack_id last;
    int64_t start_ns = os_clock_ns(CLOCK_MONOTONIC);
    if (start_ns < rests_until_ns && rests_until_ns - start_ns <= MAX_REST_NS)
        return last;
    last = allocator_leaf_add(stack_capture_signal(context), context);
    int64_t end_ns = os_clock_ns(CLOCK_MONOTONIC), took_ns = end_ns - start_ns;
    rests_until_ns = end_ns + (took_ns < MAX_REST_NS ? took_ns : MAX_REST_NS);
    return last;
}

static void capture_and_record(const struct interruption *interruption)
{
    const ucontext_t *context = interruption_skip_fresh_handlers(interruption->context);
    stack_id stack = capture_or_repeat(context);
    void (*after_sample)(void) = NULL;
    lock_acquire(&lock);
    if (owner_pid) {
        struct cpu_thread *thread = cpu_threads_find(interruption->thread_id);
        if (thread && !thread->is_waiting)
            record_sample(thread, stack, interruption->code, context);
        thread_timers_search(&sampler.timers);
        after_sample = sampler.config.after_sample;
    }
    lock_release(&lock);
    if (after_sample)
        after_sample();
}

static void take_sample(void *argument)
{
    const struct interruption *interruption = argument;
    if (interruption->code != SI_TIMER || !is_spare_tick(interruption->thread_id))
        capture_and_record(interruption);
    void (*resume)(ucontext_t *) = atomic_load_explicit(&resume_call, memory_order_relaxed);
    if (resume)
        resume(interruption->context);
}

/* A thread cannot move to another process and keep its id, so the kernel is asked only once. */
static bool is_in_sampled_process(int thread_id)
{
    static __thread int checked_id;
    if (checked_id != thread_id && cpu_sampler_is_running())
        checked_id = thread_id;
    return checked_id == thread_id;
}

static bool on_signal(const siginfo_t *info, ucontext_t *context)
{
    int thread_id = cpu_timers_target(info);
    if (!thread_id)
        return false;
    if (cpu_sampler_may_be_running() && is_in_sampled_process(thread_id))
        side_stack_run_blocked(take_sample,
                               &(struct interruption){thread_id, info->si_code, context});
    return true;
}

static void on_itimer_signal(int number, siginfo_t *info, void *context)
{
    (void)number;
    int saved_errno = errno;
    if (cpu_sampler_is_running())
        side_stack_run_blocked(take_sample,
                               &(struct interruption){os_thread_id(), info->si_code, context});
    errno = saved_errno;
}

/* Waits, during which a thread's timer is held */

static void end_wait(struct cpu_thread *thread)
{
    cpu_weigh_wait(sampler.table, plan, thread, thread_now_ns(thread));
    thread->is_waiting = false;
    cpu_timers_release(&thread->timers, plan);
}

void cpu_sampler_begin_wait(const struct call_site *site, uintptr_t function)
{
    stack_id stack = stack_table_push(stack_capture(site), function);
    uint64_t mask;
    if (!enter(&mask))
        return;
    struct cpu_thread *thread = cpu_threads_find(os_thread_id());
    if (thread && cpu_sampler_holds_waits) {
        /* A handler of the program's has jumped out of a wait, or waits inside one. */
        if (thread->is_waiting)
            end_wait(thread);
        cpu_timers_hold(&thread->timers);
        thread->wait = key_of(thread, stack);
        thread->wait.is_waiting = plan->kind == CPU_TIMER_WALL;
        thread->wait_start_ns = thread_now_ns(thread);
        thread->is_waiting = true;
    }
    leave(mask);
}

void cpu_sampler_end_wait(void)
{
    uint64_t mask;
    if (!enter(&mask))
        return;
    struct cpu_thread *thread = cpu_threads_find(os_thread_id());
    if (thread && thread->is_waiting)
        end_wait(thread);
    leave(mask);
}

/* Start, snapshots and stop */

static void count_from_now(void)
{
    sampler.start_ns = os_clock_ns(CLOCK_REALTIME);
    sampler.process_start_ns = os_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
}

static void discard_all(void)
{
    owner_pid = 0;
    cpu_sampler_holds_waits = false;
    struct cpu_sample_table *table = sampler.table;
    sampler = (struct sampler){0};
    cpu_sample_table_destroy(table);
    cpu_threads_destroy();
}

static bool start_itimer(void)
{
    if (!sampler.config.borrow_signal || !sampler.config.borrow_signal(SIGPROF, on_itimer_signal))
        return false;
    thread_timers_fall_back(&sampler.timers, CPU_TIMER_ITIMER);
    if (!sampler.timers.faults.timer_error)
        return true;
    /* Whatever runs is the program's, and must not be stopped. */
    sampler.timers.plan.kind = CPU_TIMER_TICKS;
    return false;
}

/* Returns 0 or -errno. */
static int start_first_timer(void)
{
    struct cpu_timer_faults *faults = &sampler.timers.faults;
    bool wants_itimer = plan->kind == CPU_TIMER_ITIMER;
    if (wants_itimer) {
        sampler.timers.plan.kind = CPU_TIMER_TICKS;
        faults->is_itimer_taken = !start_itimer();
        faults->timer_error = 0;
    }
    thread_timers_add(&sampler.timers, os_thread_id(), 0);
    if (faults->perf_error || faults->is_itimer_taken)
        thread_timers_fall_back(&sampler.timers, CPU_TIMER_TICKS);
    int error = faults->timer_error;
    return error && !wants_itimer && plan->kind != CPU_TIMER_WALL && start_itimer() ? 0 : error;
}

static int start_locked(const struct cpu_sampler_config *config)
{
    sampler = (struct sampler){
        .config = *config, .timers.plan = config->plan, .table = cpu_sample_table_create()};
    if (!sampler.table || !cpu_threads_create())
        return -ENOMEM;
    if (!reserved_signal_listen(on_signal))
        return -EINVAL;
    count_from_now();
    int error = start_first_timer();
    if (error)
        return error;
    /* First, so that a thread that starts from now on either is found or adds itself. */
    owner_pid = os_process_id();
    cpu_sampler_holds_waits = plan->kind == CPU_TIMER_WALL ||
                              (plan->kind != CPU_TIMER_ITIMER && os_cpu_timers_interrupt_calls());
    /* These timers would interrupt the call again, and its time limit would never run out. */
    bool fires_in_sleep = plan->kind == CPU_TIMER_WALL || plan->kind == CPU_TIMER_ITIMER;
    resume_call = fires_in_sleep ? NULL : config->resume_call;
    thread_timers_search(&sampler.timers);
    return 0;
}

int cpu_sampler_start(const struct cpu_sampler_config *config)
{
    uint64_t mask = os_signal_safe_lock(&lock);
    int error = start_locked(config);
    if (error)
        discard_all();
    leave(mask);
    return error;
}

bool cpu_sampler_state(struct cpu_sampler_state *state)
{
    uint64_t mask;
    if (!enter(&mask))
        return false;
    *state = (struct cpu_sampler_state){*plan, sampler.timers.faults, sampler.start_ns,
                                        sampler.table->samples};
    leave(mask);
    return true;
}

/* Unless it resets them, the threads go on as if nobody had looked. */
static struct cpu_snapshot snapshot_into(struct cpu_sample_table *table, bool resets)
{
    thread_timers_remove_ended(&sampler.timers);
    for (struct cpu_thread *thread = NULL; (thread = cpu_threads_next(thread));) {
        struct cpu_thread copy = *thread;
        int64_t now_ns = thread_now_ns(thread);
        if (now_ns >= thread->counted_ns)
            weigh_tail(table, resets ? thread : &copy, now_ns);
    }
    return (struct cpu_snapshot){
        .table = table,
        .plan = *plan,
        .faults = sampler.timers.faults,
        .is_filtered = sampler.config.filter != NULL,
        .start_ns = sampler.start_ns,
        .process_ns = os_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - sampler.process_start_ns,
    };
}

bool cpu_sampler_snapshot(struct cpu_snapshot *snapshot, bool resets)
{
    uint64_t mask;
    if (!enter(&mask))
        return false;
    struct cpu_sample_table *second =
        resets ? cpu_sample_table_create() : cpu_sample_table_copy(sampler.table);
    if (second)
        *snapshot = snapshot_into(resets ? sampler.table : second, resets);
    if (second && resets) {
        sampler.table = second;
        count_from_now();
    }
    leave(mask);
    return second != NULL;
}

void cpu_sampler_undo_reset(struct cpu_snapshot *snapshot)
{
    uint64_t mask;
    if (!enter(&mask))
        return;
    struct cpu_sample_table *later = sampler.table;
    cpu_sample_table_add_all(snapshot->table, later);
    sampler.table = snapshot->table;
    snapshot->table = later;
    sampler.start_ns = snapshot->start_ns;
    sampler.process_start_ns -= snapshot->process_ns;
    leave(mask);
}

bool cpu_sampler_stop(struct cpu_snapshot *snapshot)
{
    uint64_t mask;
    if (!enter(&mask))
        return false;
    thread_timers_pause(&sampler.timers);
    *snapshot = snapshot_into(sampler.table, true);
    sampler.table = NULL;
    discard_all();
    leave(mask);
    return true;
}

void cpu_sampler_abandon(void)
{
    is_abandoned = true;
}

void cpu_sampler_forget(void)
{
    is_abandoned = false;
    lock = (struct lock){0};
    discard_all();
}
