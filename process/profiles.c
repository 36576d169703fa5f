#include "process/profiles.h"

#include "base/lock.h"
#include "base/message.h"
#include "base/numbers.h"
#include "base/os/os.h"
#include "base/setting_value.h"
#include "base/settings.h"
#include "base/side_stack.h"
#include "heapdump/profiler.h"
#include "process/identity.h"
#include "process/next.h"
#include "process/signals/checkpoint_timer.h"
#include "process/signals/stack_mask.h"
#include "process/signals/threads.h"
#include "profile/output_file.h"
#include "profile/output_name.h"
#include "profile/writer.h"
#include "sampler/cpu/sampler.h"

#include <stdio.h>
#include <string.h>

#define FIRST_CHECKPOINT_NS NS_PER_SECOND
/* A kill may lose 10 s of work, and writing takes time too. */
#define CHECKPOINT_PERIOD_NS (8 * NS_PER_SECOND)
/* What a shell allocates between fork and exec is well below this. */
#define WORTH_A_DUMP_BYTES (64 * KIB)

static struct profile_name cpu_name, heap_name;
static bool is_toggled;
static atomic_bool is_adopted;

/* Held only on a side stack, where no signal arrives. It guards the two numbers. */
static struct lock writing;
static unsigned cpu_files_finished; /* in continuous mode, or under CPUPROFILESIGNAL */
static _Atomic int64_t checkpoint_due_ns, interval_due_ns;
static _Atomic int64_t samples_at_checkpoint; /* -1 if the file under way has had none */
atomic_bool profiles_have_schedule;

struct job {
    unsigned kinds, written;
    const char *reason;
    bool is_final;      /* no more will be counted, unless an exec fails */
    bool ends_interval; /* counting starts again from zero */
    bool stops;
    written_file_visitor *visit;
    void *context;
};

void profiles_adopt(void)
{
    is_adopted = true;
}

bool profiles_belong_here(void)
{
    return is_adopted && identity_is_ours();
}

struct profile_name *profiles_name(enum profile_kind kind)
{
    return kind == PROFILE_CPU ? &cpu_name : &heap_name;
}

unsigned profiles_running(void)
{
    if (!profiles_belong_here())
        return 0;
    return (cpu_profile_state().is_running ? PROFILE_CPU : 0) |
           (heap_profiler_is_running() ? PROFILE_HEAP : 0);
}

static bool is_continuous(void)
{
    return settings.continuous_interval_ns > 0;
}

static void current_cpu_path(char path[PATH_MAX])
{
    if (is_toggled && !output_file_is_special(cpu_name.own))
        snprintf(path, PATH_MAX, "%.*s.%u", PATH_MAX - PROFILE_NAME_SPARE_BYTES, cpu_name.own,
                 cpu_files_finished);
    else if (is_continuous())
        output_name_numbered(path, cpu_name.own, cpu_files_finished + 1, CPU_SUFFIX);
    else
        snprintf(path, PATH_MAX, "%s", cpu_name.own);
}

static void remove_surplus(void *unused)
{
    (void)unused;
    unsigned kept = (unsigned)size_min((size_t)settings.continuous_files_kept, UINT_MAX);
    if (is_continuous() && cpu_name.own[0])
        output_name_keep_newest(cpu_name.own, CPU_SUFFIX, kept);
    if (is_continuous() && heap_name.own[0])
        output_name_keep_newest(heap_name.own, HEAP_SUFFIX, kept);
}

void profiles_remove_surplus(void)
{
    if (is_continuous())
        side_stack_run(remove_surplus, NULL);
}

static bool write_cpu(const struct job *job, char path[PATH_MAX])
{
    current_cpu_path(path);
    bool written = job->stops ? cpu_profile_stop(path, job->reason)
                              : cpu_profile_write(path, job->reason, job->ends_interval);
    if (job->stops || (written && job->ends_interval && !is_toggled))
        cpu_files_finished++;
    if (job->ends_interval)
        samples_at_checkpoint = -1;
    return written;
}

static bool write_heap(const struct job *job, char path[PATH_MAX])
{
    bool written = heap_profiler_dump(&(struct heap_dump_request){
        .reason = job->reason,
        .is_final = job->is_final,
        .resets = job->ends_interval,
        .written_path = path,
    });
    if (job->stops)
        heap_profiler_stop();
    return written;
}

static void write_locked(struct job *job)
{
    char path[PATH_MAX];
    for (unsigned kind = PROFILE_CPU; kind <= PROFILE_HEAP; kind++) {
        if (!(job->kinds & profiles_running() & kind) ||
            !(kind == PROFILE_CPU ? write_cpu(job, path) : write_heap(job, path)))
            continue;
        job->written |= kind;
        if (job->visit)
            job->visit(kind, path, job->context);
    }
    remove_surplus(NULL);
}

static void write_in_turn(void *job)
{
    lock_acquire(&writing);
    write_locked(job);
    lock_release(&writing);
}

static unsigned run(struct job job)
{
    if (job.kinds & profiles_running())
        side_stack_run(write_in_turn, &job);
    return job.written;
}

/* In continuous mode every write closes a file, so that no sample is in two. */
unsigned profiles_write(unsigned kinds, const char *reason, written_file_visitor *visit,
                        void *context)
{
    return run((struct job){.kinds = kinds,
                            .reason = reason,
                            .ends_interval = is_continuous() && !is_toggled,
                            .visit = visit,
                            .context = context});
}

unsigned profiles_finish(unsigned kinds, const char *reason)
{
    return run((struct job){.kinds = kinds, .reason = reason, .is_final = true, .stops = true});
}

unsigned profiles_stop(unsigned kinds, written_file_visitor *visit, void *context)
{
    return run((struct job){.kinds = kinds,
                            .reason = "request",
                            .is_final = true,
                            .stops = true,
                            .visit = visit,
                            .context = context});
}

void profiles_copy_name(enum profile_kind kind, char path[PATH_MAX])
{
    memcpy(path, profiles_name(kind)->own, PATH_MAX);
}

void profiles_write_before_exec(bool is_fork_child)
{
    /* A script forks and execs hundreds of times, with nothing to show in between. */
    unsigned kinds = 0;
    if ((!is_fork_child || cpu_profile_state().samples) && !output_file_is_special(cpu_name.own))
        kinds |= PROFILE_CPU;
    if (!is_fork_child || heap_profiler_allocated_bytes() >= WORTH_A_DUMP_BYTES)
        kinds |= PROFILE_HEAP;
    run((struct job){
        .kinds = kinds, .reason = "exec", .is_final = true, .ends_interval = is_continuous()});
}

static void write_cpu_checkpoint(void)
{
    int64_t samples = cpu_profile_state().samples;
    if (atomic_exchange(&samples_at_checkpoint, samples) != samples &&
        !output_file_is_special(cpu_name.own))
        write_locked(&(struct job){.kinds = PROFILE_CPU, .reason = "checkpoint"});
}

static void write_what_is_due(void *unused)
{
    (void)unused;
    if (!profiles_belong_here() || !lock_try(&writing))
        return;
    int64_t now_ns = os_clock_ns(CLOCK_MONOTONIC);
    if (now_ns >= interval_due_ns) {
        write_locked(&(struct job){.kinds = is_toggled ? PROFILE_HEAP : PROFILE_BOTH,
                                   .reason = "interval",
                                   .ends_interval = true});
        /* From the end of the write, or a very short interval would leave the program no time. */
        now_ns = os_clock_ns(CLOCK_MONOTONIC);
        int64_t late_ns = (now_ns - interval_due_ns) % settings.continuous_interval_ns;
        interval_due_ns = now_ns - late_ns + settings.continuous_interval_ns;
        checkpoint_due_ns = now_ns + CHECKPOINT_PERIOD_NS;
    } else if (now_ns >= checkpoint_due_ns) {
        checkpoint_due_ns = now_ns + CHECKPOINT_PERIOD_NS;
        write_cpu_checkpoint();
    }
    lock_release(&writing);
}

/* Only samples and the ends of waits look at the clock: a thread or an alarm of our own would show
 * in the program. */
static void tick(void)
{
    int64_t now_ns = os_clock_ns(CLOCK_MONOTONIC);
    if (now_ns >= interval_due_ns || now_ns >= checkpoint_due_ns)
        side_stack_run(write_what_is_due, NULL);
}

void profiles_catch_up(void)
{
    tick();
    heap_profiler_tick();
}

void profiles_start_checkpoint_timer(void)
{
    if (!wrappers_are_in_force())
        return;
    thread_setup_prepare();
    signal_stack_mask_enable();
    checkpoint_timer_start(profiles_catch_up);
    thread_guards_adopt();
}

void profiles_replace_stale_cpu_file(void)
{
    if (!is_continuous() && output_file_is_regular(cpu_name.own))
        run((struct job){.kinds = PROFILE_CPU, .reason = "checkpoint"});
}

static void restart_schedule(void)
{
    int64_t now_ns = os_clock_ns(CLOCK_MONOTONIC);
    checkpoint_due_ns = now_ns + FIRST_CHECKPOINT_NS;
    interval_due_ns = is_continuous() ? now_ns + settings.continuous_interval_ns : INT64_MAX;
    samples_at_checkpoint = -1;
    profiles_have_schedule = true;
}

static void find_last_cpu_file(void *unused)
{
    (void)unused;
    cpu_files_finished = output_name_last_number(cpu_name.own, CPU_SUFFIX);
}

static bool start_cpu(const struct cpu_profile_options *options)
{
    struct cpu_profile_options own = options ? *options : (struct cpu_profile_options){0};
    own.after_sample = profiles_catch_up;
    restart_schedule();
    return cpu_name.own[0] && cpu_profile_start(cpu_name.own, &own);
}

bool profiles_start_cpu(const struct cpu_profile_options *options)
{
    is_toggled = false;
    if (is_continuous())
        side_stack_run(find_last_cpu_file, NULL);
    return start_cpu(options);
}

static void toggle(void *unused)
{
    (void)unused;
    lock_acquire(&writing);
    if (profiles_running() & PROFILE_CPU) {
        write_locked(&(struct job){.kinds = PROFILE_CPU, .reason = "request", .stops = true});
    } else {
        is_toggled = true;
        start_cpu(NULL);
    }
    lock_release(&writing);
}

void profiles_toggle_cpu(void)
{
    side_stack_run(toggle, NULL);
}

/* A prefix that this process has used before holds its own dumps, not an earlier run's. */
static bool is_new_prefix(const char *prefix)
{
    enum { REMEMBERED = 64 };
    static uint32_t hashes[REMEMBERED];
    static size_t count;
    uint32_t hash = text_hash(prefix);
    for (size_t i = 0; i < size_min(count, REMEMBERED); i++) {
        if (hashes[i] == hash)
            return false;
    }
    hashes[count++ % REMEMBERED] = hash;
    return true;
}

static void find_last_dump(void *number)
{
    *(unsigned *)number = output_name_last_number(heap_name.own, HEAP_SUFFIX);
}

bool profiles_start_heap(bool looks_for_dumps)
{
    unsigned last_number = 0;
    if (!heap_name.own[0])
        return false;
    is_new_prefix(heap_name.own);
    if (looks_for_dumps)
        side_stack_run(find_last_dump, &last_number);
    restart_schedule();
    heap_profiler_on_tick(tick);
    return heap_profiler_start(heap_name.own, last_number);
}

struct naming {
    enum profile_kind kind;
    const char *name;
    bool succeeded;
};

static void name_as_asked(void *context)
{
    struct naming *naming = context;
    struct profile_name name;
    char first_file[PATH_MAX];
    if (!run_identity_name_exactly(&name, naming->name))
        return;
    output_name_numbered(first_file, name.own, 1, HEAP_SUFFIX);
    if (!output_file_check(naming->kind == PROFILE_HEAP ? first_file : name.own))
        return;
    if (naming->kind == PROFILE_HEAP && is_new_prefix(name.own) && settings.heap_cleanup)
        output_name_remove_old_dumps(name.own);
    lock_acquire(&writing);
    *profiles_name(naming->kind) = name;
    lock_release(&writing);
    naming->succeeded = true;
}

bool profiles_start_named(enum profile_kind kind, const char *name,
                          const struct cpu_profile_options *options)
{
    struct naming naming = {.kind = kind, .name = name};
    if (!(profiles_running() & kind))
        side_stack_run(name_as_asked, &naming);
    if (!naming.succeeded)
        return false;
    return kind == PROFILE_CPU ? profiles_start_cpu(options) : profiles_start_heap(true);
}

static void rename_for_child(void *unused)
{
    (void)unused;
    run_identity_name_child(&cpu_name);
    run_identity_name_child(&heap_name);
    cpu_profile_after_fork_in_child(cpu_name.own[0] ? cpu_name.own : NULL);
    heap_profiler_after_fork_in_child(heap_name.own);
    if (!heap_name.own[0])
        heap_profiler_stop();
}

void profiles_after_fork_in_child(void)
{
    static const char no_memory[] = "hprof: out of memory; a forked child gets no profile\n";
    bool had_profiles = cpu_sampler_may_be_running() || heap_profiler_is_running();
    writing = (struct lock){0};
    profiles_adopt();
    cpu_files_finished = 0;
    restart_schedule();
    if (!side_stack_try(rename_for_child, NULL) && had_profiles)
        message_write(no_memory, sizeof no_memory - 1);
}
