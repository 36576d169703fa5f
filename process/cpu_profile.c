#include "process/cpu_profile.h"

#include "base/message.h"
#include "base/numbers.h"
#include "base/os/os.h"
#include "base/os/reserved_signal.h"
#include "base/os/signals.h"
#include "base/os/timers.h"
#include "base/settings.h"
#include "heapdump/scan/stop/restart.h"
#include "process/next.h"
#include "process/run_identity.h"
#include "process/signals/actions.h"
#include "process/signals/threads.h"
#include "sampler/cpu/snapshot_file.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static atomic_bool is_prepared;
static bool has_wrappers;

static struct run {
    atomic_bool is_on;
    unsigned told_faults;
    int64_t start_cpu_ns;
    struct cpu_profile_options options;
    char path[PATH_MAX];
    struct cpu_snapshot last;     /* between the last write and the stop */
    struct cpu_snapshot interval; /* until its file is in place */
    bool was_cut_short;
} run;

/* Messages */

static void tell_of_faults(const struct cpu_snapshot *snapshot)
{
    cpu_snapshot_tell_of_faults(snapshot, &run.told_faults);
}

/* A script has hundreds of tiny children, and their profiles say the same. */
static bool deserves_closing_lines(const struct cpu_snapshot *snapshot)
{
    return run_identity_is_first() || snapshot->table->samples >= CPU_ENOUGH_SAMPLES;
}

static bool is_launcher(const struct cpu_snapshot *snapshot)
{
    return os_children_cpu_ns() >= CPU_ENOUGH_SAMPLES * snapshot->plan.period_ns;
}

static void print_closing_lines(const struct cpu_snapshot *snapshot, long file_bytes)
{
    char text[CPU_WARNING_BYTES];
    int bytes = snprintf(text, sizeof text,
                         "PROFILE: interrupts/evictions/bytes = %" PRId64 "/%" PRId64 "/%ld\n",
                         snapshot->table->samples, snapshot->table->overflowed_samples, file_bytes);
    message_write(text, (size_t)bytes);
    /* Neither a launcher nor a program that a signal cut short needs advice to run longer. */
    if (!run.was_cut_short && cpu_warn_of_few_samples(snapshot, text) && !is_launcher(snapshot))
        message_print("%s", text);
}

/* Start */

static void prepare(void)
{
    const char *error = profile_writer_start();
    if (error) {
        message_print("no CPU profile: %s", error);
        return;
    }
    has_wrappers = wrappers_are_in_force();
    /* A sample could then interrupt another on its side stack, and overwrite its signal frame. */
    if (!has_wrappers)
        reserved_signal_avoid_signal_stacks();
    thread_setup_prepare();
    is_prepared = true;
}

/* The kernel sends SIGIO in place of a perf event's signal when too many are queued. */
static void on_io_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (info->si_code != SI_KERNEL)
        os_signal_die_of(number);
}

static struct cpu_timer_plan choose_plan(void)
{
    struct cpu_timer_plan plan = cpu_timer_plan_from_settings();
    bool may_use_perf = plan.kind == CPU_TIMER_PERF || plan.kind == CPU_TIMER_MIXED;
    if (may_use_perf && has_wrappers && !actions_has_hidden(SIGIO))
        actions_add_hidden(SIGIO, on_io_signal);
    return plan;
}

static void resume_call(ucontext_t *context)
{
    restart_after_sample(context, actions_handled_on_signal_stack);
}

static bool start_sampler(void)
{
    const struct cpu_profile_options *options = &run.options;
    struct cpu_sampler_config config = {
        choose_plan(),         options->filter,    options->filter_argument,
        options->after_sample, actions_add_hidden, resume_call};
    actions_expect_samples();
    restart_expect_timer_signals();
    int error = cpu_sampler_start(&config);
    if (error == -ENOMEM) {
        message_print("no CPU profile at %s: out of memory", run.path);
        return false;
    }
    if (error) {
        message_print("no CPU profile at %s: cannot start a timer: %s%s", run.path,
                      message_error_text(error), error == -EAGAIN ? "; raise ulimit -i" : "");
        return false;
    }
    if (has_wrappers)
        thread_setup_adopt();
    struct cpu_sampler_state state;
    if (run_identity_is_first() && cpu_sampler_state(&state))
        tell_of_faults(&(struct cpu_snapshot){.plan = state.plan, .faults = state.faults});
    return true;
}

bool cpu_profile_start(const char *path, const struct cpu_profile_options *options)
{
    if (!is_prepared)
        prepare();
    if (!is_prepared)
        return false;
    run.told_faults = 0;
    run.start_cpu_ns = os_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    run.options = *options;
    snprintf(run.path, sizeof run.path, "%s", path);
    run.is_on = start_sampler();
    return run.is_on;
}

bool cpu_profile_is_running(void)
{
    return run.is_on;
}

/* Write and stop */

int cpu_profile_write(int descriptor, const char *reason, bool resets, bool is_last)
{
    struct cpu_snapshot snapshot;
    if (!(is_last ? cpu_sampler_stop(&snapshot) : cpu_sampler_snapshot(&snapshot, resets)))
        return ENOMEM;
    int error = cpu_snapshot_write(&snapshot, descriptor, reason);
    if (is_last) {
        run.last = snapshot;
        run.was_cut_short = !strcmp(reason, "signal");
        return error;
    }
    if (snapshot.table->samples && deserves_closing_lines(&snapshot))
        tell_of_faults(&snapshot);
    if (resets)
        run.interval = snapshot;
    else
        cpu_sample_table_destroy(snapshot.table);
    return error;
}

void cpu_profile_end_interval(bool is_written)
{
    if (!is_written && run.interval.table)
        cpu_sampler_undo_reset(&run.interval);
    cpu_sample_table_destroy(run.interval.table);
    run.interval.table = NULL;
}

void cpu_profile_stop(int64_t file_bytes)
{
    run.is_on = false;
    if (!run.last.table && !cpu_sampler_stop(&run.last))
        return;
    if (file_bytes >= 0 && deserves_closing_lines(&run.last)) {
        tell_of_faults(&run.last);
        print_closing_lines(&run.last, file_bytes);
    }
    cpu_sample_table_destroy(run.last.table);
    run.last.table = NULL;
}

/* The rest */

struct cpu_profile_state cpu_profile_state(void)
{
    struct cpu_sampler_state state;
    if (!cpu_sampler_state(&state))
        return (struct cpu_profile_state){.path = ""};
    return (struct cpu_profile_state){true, state.start_ns, state.samples, run.path};
}

int64_t cpu_profile_covered_ns(void)
{
    return os_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - run.start_cpu_ns;
}

void cpu_profile_register_thread(void)
{
    if (has_wrappers) {
        thread_setup_adopt();
        return;
    }
    uint64_t mask = os_signal_mask(SIG_SETMASK, OS_ALL_SIGNALS);
    cpu_sampler_add_thread(0);
    os_signal_mask(SIG_SETMASK, mask);
}

void cpu_profile_after_fork_in_child(const char *path)
{
    if (!is_prepared)
        return;
    bool was_on = run.is_on;
    run.is_on = false;
    run.last.table = run.interval.table = NULL;
    cpu_sampler_forget();
    if (was_on && path[0])
        cpu_profile_start(path, &run.options);
}

void cpu_profile_before_exec(void)
{
    cpu_sampler_pause();
    /* A perf event's signals that were held back would outlive the exec, and kill. */
    os_signal_discard_pending(RESERVED_SIGNAL);
}

void cpu_profile_after_failed_exec(void)
{
    cpu_sampler_resume();
}
