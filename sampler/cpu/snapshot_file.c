#include "sampler/cpu/snapshot_file.h"

#include "base/compiler.h"
#include "base/message.h"
#include "base/numbers.h"
#include "malloc/sites.h"
#include "sampler/cpu/start_routines.h"
#include "sampler/stack/allocator_leaf.h"
#include "sampler/stack/stack_profile.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    /* Less than this part of the total is the cost of starting and ending threads. */
    UNSAMPLED_SHOWN_PERCENT = 1,
    UNSAMPLED_WARNED_PERCENT = 10,
    IN_STEP_WARNED_PERCENT = 20,
    ALLOCATING_WARNED_PERCENT = 25,
    /* Advice to raise the rate is of no use from here on. */
    HIGH_FREQUENCY_HZ = 4000,
};

static bool is_wall(const struct cpu_snapshot *snapshot)
{
    return snapshot->plan.kind == CPU_TIMER_WALL;
}

static bool is_over_percent(int64_t part, int64_t whole, int percent)
{
    return part > whole / 100 * percent;
}

static bool is_in_step(const struct cpu_sample_table *table)
{
    return table && is_over_percent(table->in_step_ns, table->total_ns, IN_STEP_WARNED_PERCENT);
}

/* The time of threads that had no timer, or had it no longer. */
static int64_t uncounted_ns(const struct cpu_snapshot *snapshot)
{
    if (is_wall(snapshot) || snapshot->is_filtered)
        return 0;
    int64_t ns = snapshot->process_ns - snapshot->table->total_ns;
    return is_over_percent(ns, snapshot->process_ns, UNSAMPLED_SHOWN_PERCENT) ? ns : 0;
}

static bool warn_of_unsampled_time(const struct cpu_snapshot *snapshot,
                                   char text[CPU_WARNING_BYTES])
{
    const struct cpu_sample_table *table = snapshot->table;
    int64_t ns = uncounted_ns(snapshot), total_ns = table->total_ns + ns;
    /* Its signal goes to whichever thread runs, known or not. */
    bool itimer_may_help = is_over_percent(ns, total_ns, UNSAMPLED_WARNED_PERCENT) &&
                           snapshot->plan.kind != CPU_TIMER_ITIMER &&
                           !snapshot->faults.is_itimer_taken;
    for (size_t i = 0; i < table->row_count; i++)
        ns += table->rows[i].key.stack == STACK_UNSAMPLED_ID ? table->rows[i].ns : 0;
    if (snapshot->is_filtered || ns < CPU_ENOUGH_SAMPLES * snapshot->plan.period_ns ||
        !is_over_percent(ns, total_ns, UNSAMPLED_WARNED_PERCENT))
        return false;
    snprintf(text, CPU_WARNING_BYTES,
             "%" PRId64 " ms are shown as [unsampled]: threads spent them while starting or "
             "ending, or out of the timers' reach, as io_uring's workers are%s",
             ns / NS_PER_MS,
             itimer_may_help ? "; if libc or a library from dlmopen starts threads, set "
                               "CPUPROFILE_PER_THREAD_TIMERS=0"
                             : "");
    return true;
}

static bool warn_of_short_run(const struct cpu_snapshot *snapshot, char text[CPU_WARNING_BYTES])
{
    int64_t samples = snapshot->table->samples;
    if (samples >= CPU_ENOUGH_SAMPLES || is_in_step(snapshot->table) ||
        warn_of_unsampled_time(snapshot, text))
        return false;
    bool can_go_faster = snapshot->plan.period_ns > NS_PER_SECOND / HIGH_FREQUENCY_HZ &&
                         !snapshot->faults.perf_error && snapshot->plan.kind != CPU_TIMER_ITIMER;
    snprintf(text, CPU_WARNING_BYTES,
             "the run was too short for a CPU profile: %" PRId64 " sample%s in %" PRId64
             " ms of CPU time; %s",
             samples, samples == 1 ? "" : "s", snapshot->process_ns / NS_PER_MS,
             can_go_faster ? "set CPUPROFILE_FREQUENCY=4000, or give the program more work"
                           : "give the program more work");
    return true;
}

bool cpu_warn_of_few_samples(const struct cpu_snapshot *snapshot, char text[CPU_WARNING_BYTES])
{
    return snapshot->table->samples < CPU_ENOUGH_SAMPLES &&
           (warn_of_unsampled_time(snapshot, text) || warn_of_short_run(snapshot, text));
}

static bool warn_of_refused_perf(const struct cpu_snapshot *snapshot, char text[CPU_WARNING_BYTES])
{
    int error = snapshot->faults.perf_error;
    if (!error)
        return false;
    bool is_partial = snapshot->plan.kind == CPU_TIMER_PERF;
    const char *advice = "";
    if (error == -EACCES || error == -EPERM)
        advice = is_partial ? "; raise ulimit -l"
                            : "; it needs kernel.perf_event_paranoid at 2 or less, and no seccomp "
                              "filter";
    snprintf(text, CPU_WARNING_BYTES,
             "CPUPROFILE_FREQUENCY: sampling %sat %" PRId64
             " Hz, the kernel's tick, because perf_event_open was refused (%s)%s",
             is_partial ? "some threads " : "", NS_PER_SECOND / snapshot->plan.tick_ns,
             message_error_text(error), advice);
    return true;
}

static bool warn_of_refused_timer(const struct cpu_snapshot *snapshot, char text[CPU_WARNING_BYTES])
{
    int error = snapshot->faults.timer_error;
    if (!error)
        return false;
    snprintf(text, CPU_WARNING_BYTES,
             "some threads have no CPU samples, because their timers could not be created (%s)%s",
             message_error_text(error), error == -EAGAIN ? "; raise ulimit -i" : "");
    return true;
}

static bool warn_of_taken_itimer(const struct cpu_snapshot *snapshot, char text[CPU_WARNING_BYTES])
{
    snprintf(text, CPU_WARNING_BYTES,
             "CPUPROFILE_PER_THREAD_TIMERS: each thread has a timer after all, because SIGPROF or "
             "ITIMER_PROF is not free");
    return snapshot->faults.is_itimer_taken;
}

static bool warn_of_tick_bias(const struct cpu_snapshot *snapshot, char text[CPU_WARNING_BYTES])
{
    if (!is_in_step(snapshot->table))
        return false;
    snprintf(text, CPU_WARNING_BYTES,
             "the shares of functions may be far off: the program works in step with the kernel's "
             "tick (%" PRId64 " Hz), and could be sampled only at ticks; %s",
             NS_PER_SECOND / snapshot->plan.tick_ns,
             snapshot->plan.kind == CPU_TIMER_ITIMER
                 ? "use a timer for each thread, or set CPUPROFILE_REALTIME=1"
                 : "allow perf events (kernel.perf_event_paranoid at 2 or less, and no seccomp "
                   "filter), or set CPUPROFILE_REALTIME=1");
    return true;
}

static bool warn_of_site_cost(const struct cpu_snapshot *snapshot, char text[CPU_WARNING_BYTES])
{
    const struct cpu_sample_table *table = snapshot->table;
    int64_t ns = 0;
    for (size_t i = 0; sites_are_kept() && i < table->row_count; i++) {
        stack_id stack = table->rows[i].key.stack;
        ns += stack != CPU_STACK_REFUSED && allocator_leaf_allocates(stack) ? table->rows[i].ns : 0;
    }
    snprintf(text, CPU_WARNING_BYTES,
             "the time in malloc and operator new includes finding a site for each block; "
             "HEAPCHECK=off shows what they take without");
    return table->samples >= CPU_ENOUGH_SAMPLES &&
           is_over_percent(ns, table->total_ns, ALLOCATING_WARNED_PERCENT);
}

typedef bool cpu_warning(const struct cpu_snapshot *snapshot, char text[CPU_WARNING_BYTES]);

/* These go to stderr too. */
static cpu_warning *const faults[] = {
    warn_of_refused_perf,
    warn_of_refused_timer,
    warn_of_taken_itimer,
    warn_of_tick_bias,
};

void cpu_snapshot_tell_of_faults(const struct cpu_snapshot *snapshot, unsigned *told)
{
    char text[CPU_WARNING_BYTES];
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        if (*told & 1U << i || !faults[i](snapshot, text))
            continue;
        message_print("%s", text);
        *told |= 1U << i;
    }
}

static void add_row(struct stack_profile *profile, const struct cpu_row *row, bool has_state)
{
    struct profile_label labels[CPU_LABELS_MAX_PER_SET + 2];
    size_t count = cpu_labels_read(row->key.labels, labels);
    if (row->key.thread_name[0])
        labels[count++] = (struct profile_label){.key = "thread", .text = row->key.thread_name};
    if (has_state)
        labels[count++] = (struct profile_label){
            .key = "state", .text = row->key.is_waiting ? "waiting" : "running"};
    stack_profile_add(profile, row->key.stack, (int64_t[]){row->count, row->ns}, labels, count);
}

static void add_time(struct stack_profile *profile, stack_id stack, int64_t ns)
{
    add_row(profile, &(struct cpu_row){.key.stack = stack, .ns = ns}, false);
}

/* If no thread of a start routine was sampled, only that routine is known. */
static void add_unshared_pools(struct stack_profile *profile, const struct cpu_sample_table *table)
{
    for (unsigned routine_id = 0; routine_id < CPU_ROUTINE_IDS; routine_id++) {
        if (table->pool_ns[routine_id] <= 0)
            continue;
        uintptr_t routine = cpu_routine_address(routine_id);
        stack_id stack = routine ? stack_table_root(routine) : STACK_UNSAMPLED_ID;
        add_time(profile, stack, table->pool_ns[routine_id]);
    }
}

static void add_samples(struct stack_profile *profile, const struct cpu_snapshot *snapshot)
{
    struct cpu_sample_table *table = snapshot->table;
    cpu_sample_table_share_pools(table);
    for (size_t i = 0; i < table->row_count; i++) {
        stack_id stack = table->rows[i].key.stack;
        /* Nobody knows what the filter would have said of time without a sample. */
        if (stack != CPU_STACK_REFUSED && !(snapshot->is_filtered && stack == STACK_UNSAMPLED_ID))
            add_row(profile, &table->rows[i],
                    is_wall(snapshot) && stack >= STACK_FIRST_CAPTURED_ID);
    }
    if (!snapshot->is_filtered)
        add_unshared_pools(profile, table);
    if (uncounted_ns(snapshot))
        add_time(profile, STACK_UNSAMPLED_ID, uncounted_ns(snapshot));
}

int cpu_snapshot_write(const struct cpu_snapshot *snapshot, int fd, const char *reason)
{
    struct profile_value_type time = {is_wall(snapshot) ? "wall" : "cpu", "nanoseconds"};
    struct profile_value_type types[] = {{"samples", "count"}, time};
    struct profile_header header = {
        .sample_types = types,
        .sample_type_count = COUNT_OF(types),
        .period_type = time,
        .period = snapshot->plan.period_ns,
        .start_ns = snapshot->start_ns,
        .reason = reason,
    };
    struct stack_profile *profile = stack_profile_begin(fd, &header);
    stack_profile_comment_number(profile, "samples", snapshot->table->samples);
    add_samples(profile, snapshot);
    char text[CPU_WARNING_BYTES];
    if (warn_of_short_run(snapshot, text))
        stack_profile_comment(profile, "short_run", text);
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        if (faults[i](snapshot, text))
            stack_profile_comment(profile, "warning", text);
    }
    if (warn_of_unsampled_time(snapshot, text))
        stack_profile_comment(profile, "warning", text);
    if (warn_of_site_cost(snapshot, text))
        stack_profile_comment(profile, "warning", text);
    return stack_profile_finish(profile);
}
