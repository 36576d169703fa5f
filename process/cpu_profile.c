#include "process/cpu_profile.h"

#include "base/lock.h"
#include "base/message.h"
#include "base/numbers.h"
#include "base/os/files.h"
#include "base/os/os.h"
#include "base/os/reserved_signal.h"
#include "base/os/signals.h"
#include "base/os/timers.h"
#include "base/settings.h"
#include "base/side_stack.h"
#include "process/next.h"
#include "process/run_identity.h"
#include "process/signals/hidden_handlers.h"
#include "process/signals/stack_mask.h"
#include "process/signals/threads.h"
#include "profile/output_file.h"
#include "sampler/cpu/snapshot_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static atomic_bool is_prepared;
static bool has_wrappers;

/* Orders starts, writes and stops. Taken on a side stack, and so with signals blocked. */
static struct lock lock;
static struct run {
    bool is_on;
    unsigned told_faults;
    struct cpu_profile_options options;
    char path[PATH_MAX];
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

static void print_closing_lines(const struct cpu_snapshot *snapshot, long file_bytes,
                                const char *reason)
{
    char text[CPU_WARNING_BYTES];
    int bytes = snprintf(text, sizeof text,
                         "PROFILE: interrupts/evictions/bytes = %" PRId64 "/%" PRId64 "/%ld\n",
                         snapshot->table->samples, snapshot->table->overflowed_samples, file_bytes);
    message_write(text, (size_t)bytes);
    /* A program that a signal cut short needs no advice to run longer. */
    if (strcmp(reason, "signal") != 0 && cpu_warn_of_short_run(snapshot, text))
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

bool cpu_profile_prepare(void)
{
    int saved_errno = errno;
    if (!is_prepared)
        prepare();
    errno = saved_errno;
    return is_prepared;
}

/* The kernel sends SIGIO in place of a perf event's signal when too many are queued. */
static void on_io_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (info->si_code != SI_KERNEL)
        signal_die_of(number);
}

static struct cpu_timer_plan choose_plan(void)
{
    struct cpu_timer_plan plan = cpu_timer_plan_from_settings();
    bool may_use_perf = plan.kind == CPU_TIMER_PERF || plan.kind == CPU_TIMER_MIXED;
    if (may_use_perf && has_wrappers && !hidden_handler_exists(SIGIO))
        hidden_handler_install(SIGIO, on_io_signal);
    return plan;
}

struct start_request {
    const char *path;
    struct cpu_profile_options options;
    bool has_started;
};

static bool start_sampler(const struct start_request *request)
{
    const struct cpu_profile_options *options = &request->options;
    struct cpu_sampler_config config = {choose_plan(), options->filter, options->filter_argument,
                                        options->after_sample, hidden_handler_install};
    signal_stack_mask_enable();
    int error = cpu_sampler_start(&config);
    if (error == -ENOMEM) {
        message_print("no CPU profile at %s: out of memory", request->path);
        return false;
    }
    if (error) {
        message_print("no CPU profile at %s: cannot start a timer: %s%s", request->path,
                      message_error_text(error), error == -EAGAIN ? "; raise ulimit -i" : "");
        return false;
    }
    if (has_wrappers)
        thread_guards_adopt();
    struct cpu_sampler_state state;
    if (run_identity_is_first() && cpu_sampler_state(&state))
        tell_of_faults(&(struct cpu_snapshot){.plan = state.plan, .faults = state.faults});
    return true;
}

static void start_on_side_stack(void *argument)
{
    struct start_request *request = argument;
    lock_acquire(&lock);
    if (strlen(request->path) >= sizeof run.path) {
        message_print("no CPU profile: the path is too long: %s", request->path);
    } else if (!run.is_on) {
        run.told_faults = 0;
        run.options = request->options;
        memmove(run.path, request->path, strlen(request->path) + 1);
        run.is_on = request->has_started = start_sampler(request);
    }
    lock_release(&lock);
}

bool cpu_profile_start(const char *path, const struct cpu_profile_options *options)
{
    struct start_request request = {.path = path};
    if (options)
        request.options = *options;
    if (cpu_profile_prepare() && !side_stack_try(start_on_side_stack, &request))
        message_print("no CPU profile at %s: out of memory", path);
    return request.has_started;
}

/* Write and stop */

struct write_request {
    const char *path;
    const char *reason;
    bool resets;
    bool has_written;
};

/* Returns the file's size, as far as that can be told, or -1 after a message. */
static long write_file(const struct cpu_snapshot *snapshot, const struct write_request *request)
{
    struct output_file file;
    if (!output_file_open(&file, request->path ?: run.path))
        return -1;
    file.error =
        -cpu_snapshot_write(snapshot, file.descriptor, request->reason, run_identity_name());
    long bytes = file_seek_end(file.descriptor);
    if (!output_file_commit(&file))
        return -1;
    return bytes < 0 ? 0 : bytes;
}

static void write_on_side_stack(void *argument)
{
    struct write_request *request = argument;
    struct cpu_snapshot snapshot;
    lock_acquire(&lock);
    if (cpu_sampler_snapshot(&snapshot, request->resets)) {
        request->has_written = write_file(&snapshot, request) >= 0;
        if (deserves_closing_lines(&snapshot))
            tell_of_faults(&snapshot);
        cpu_sample_table_destroy(snapshot.table);
    }
    lock_release(&lock);
}

bool cpu_profile_write(const char *path, const char *reason, bool resets)
{
    struct write_request request = {.path = path, .reason = reason, .resets = resets};
    if (cpu_sampler_is_running())
        side_stack_run(write_on_side_stack, &request);
    return request.has_written;
}

static void stop_on_side_stack(void *argument)
{
    struct write_request *request = argument;
    struct cpu_snapshot snapshot;
    lock_acquire(&lock);
    if (cpu_sampler_stop(&snapshot)) {
        run.is_on = false;
        long bytes = write_file(&snapshot, request);
        request->has_written = bytes >= 0;
        if (request->has_written && deserves_closing_lines(&snapshot)) {
            tell_of_faults(&snapshot);
            print_closing_lines(&snapshot, bytes, request->reason);
        }
        cpu_sample_table_destroy(snapshot.table);
    }
    lock_release(&lock);
}

bool cpu_profile_stop(const char *path, const char *reason)
{
    struct write_request request = {.path = path, .reason = reason};
    if (cpu_sampler_is_running())
        side_stack_run(stop_on_side_stack, &request);
    return request.has_written;
}

/* The rest */

struct cpu_profile_state cpu_profile_state(void)
{
    struct cpu_sampler_state state;
    if (!cpu_sampler_state(&state))
        return (struct cpu_profile_state){.path = ""};
    return (struct cpu_profile_state){true, state.start_ns, state.samples, run.path};
}

void cpu_profile_register_thread(void)
{
    if (has_wrappers) {
        thread_guards_adopt();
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
    lock = (struct lock){0};
    cpu_sampler_forget();
    if (was_on && path)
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
