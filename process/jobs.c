#include "process/jobs.h"

#include "base/numbers.h"
#include "base/os/files.h"
#include "base/os/os.h"
#include "base/settings.h"
#include "base/side_task.h"
#include "heapdump/profiler.h"
#include "process/cpu_profile.h"
#include "process/files/held.h"
#include "process/files/thinning.h"
#include "process/identity.h"
#include "process/program.h"

#define SMALL_CHILD_BYTES (16 * MIB)

/* A whole dump of fewer stacks takes no longer than two slices, even if they are deep. */
enum { MANY_STACKS = 500 };

static struct series cpu_series, heap_series;
static struct thinning default_dumps;
static struct sliced {
    struct side_task task;
    struct job job;
} cpu_sliced, heap_sliced;

struct series *jobs_series(enum profile_kind kind)
{
    return kind == PROFILE_CPU ? &cpu_series : &heap_series;
}

unsigned jobs_running_kinds(void)
{
    return (cpu_profile_is_running() ? PROFILE_CPU : 0) |
           (heap_profiler_is_running() ? PROFILE_HEAP : 0);
}

struct schedule_moment jobs_moment(void)
{
    struct schedule_moment moment = {.now_ns = os_clock_ns(CLOCK_MONOTONIC),
                                     .heap = stack_counters_read_totals()};
    if (cpu_profile_is_running()) {
        moment.cpu_ns = os_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
        moment.cpu_samples = cpu_profile_state().samples;
    }
    return moment;
}

void jobs_note_start(enum profile_kind kind)
{
    struct schedule_moment moment = jobs_moment();
    schedule_restart(kind, &moment, program_ends_past_libc());
    if (kind == PROFILE_HEAP)
        default_dumps.count = 0;
}

void jobs_stop_profiler(enum profile_kind kind, int64_t file_bytes)
{
    if (kind == PROFILE_CPU)
        cpu_profile_stop(file_bytes);
    else
        heap_profiler_stop();
    series_release(jobs_series(kind));
}

static bool has_intervals(const struct series *series)
{
    return settings.continuous_interval_ns > 0 && series->name.numbering != NUMBERING_TOGGLED;
}

static bool uses_up_number(const struct job *job, const struct series *series)
{
    if (job->is_checkpoint || series->name.numbering == NUMBERING_NONE)
        return false;
    return job->stops || series->name.numbering != NUMBERING_TOGGLED;
}

/* A server may fork for each connection, and the child's memory is then mostly its parent's. */
static bool is_small_fork_child(const struct job *job)
{
    return identity_is_fork_child() && job->is_final &&
           heap_profiler_allocated_bytes() < SMALL_CHILD_BYTES;
}

/* In continuous mode every numbered file ends an interval, so that no sample is in two. */
static bool ends_interval(const struct job *job, const struct series *series)
{
    return has_intervals(series) && !job->is_checkpoint && held_can_add_files(series);
}

static int write_profile(enum profile_kind kind, int descriptor, const struct job *job, bool resets)
{
    const struct series *series = jobs_series(kind);
    if (kind == PROFILE_CPU)
        return cpu_profile_write(descriptor, job->reason, resets, job->stops);
    uint64_t live_weight;
    int error = heap_profiler_write(
        descriptor, &(struct heap_dump_request){.reason = job->reason,
                                                .number = series->number,
                                                .is_final = job->is_final,
                                                .is_brief = is_small_fork_child(job),
                                                .resets = resets,
                                                .leaks = job->leaks,
                                                .live_weight = &live_weight});
    if (!error && !series->is_overtaken)
        schedule_note_dumped(live_weight);
    return error;
}

static void remove_surplus(struct series *series, const struct job *job)
{
    unsigned finished = series->number - 1;
    if (series->is_unfinished || series->is_in_place)
        return;
    if (has_intervals(series)) {
        size_t kept = (size_t)settings.continuous_files_kept;
        while (finished > kept && series_remove(series, finished - (unsigned)kept))
            finished--;
        family_remove_surplus(&series->name, kept);
    } else if (job->is_thinned && series == &heap_series) {
        unsigned surplus = thinning_add(&default_dumps, finished);
        if (surplus)
            series_remove(series, surplus);
    }
}

/* Returns the file's size, as far as that can be told, or -1. */
static int64_t write_file(enum profile_kind kind, struct job *job)
{
    struct series *series = jobs_series(kind);
    /* A pipe carries each profile once. */
    if (job->is_checkpoint && series->is_in_place)
        return -1;
    int descriptor = series_open(series, job->state);
    if (descriptor < 0)
        return -1;
    bool resets = ends_interval(job, series);
    int error = write_profile(kind, descriptor, job, resets);
    int64_t bytes = error ? 0 : file_seek_end(descriptor);
    side_task_yield_if_due();
    bool is_written = series_commit(series, error, uses_up_number(job, series));
    if (resets)
        (kind == PROFILE_CPU ? cpu_profile_end_interval : heap_profiler_end_interval)(is_written);
    if (!is_written)
        return -1;
    job->written |= kind;
    if (job->visit)
        job->visit(kind, series->main.newest, job->context);
    side_task_yield_if_due();
    remove_surplus(series, job);
    return bytes < 0 ? 0 : bytes;
}

static void carry_out_kind(enum profile_kind kind, struct job *job)
{
    struct schedule_moment moment = jobs_moment();
    int64_t begun_cpu_ns = os_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    schedule_note_begin(kind, job->is_checkpoint, &moment);
    int64_t bytes = write_file(kind, job);
    if (job->stops)
        jobs_stop_profiler(kind, bytes);
    schedule_note_end(kind, os_clock_ns(CLOCK_MONOTONIC),
                      os_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - begun_cpu_ns);
}

static void carry_out(void *context)
{
    struct job *job = context;
    for (unsigned kind = PROFILE_CPU; kind <= PROFILE_HEAP; kind++) {
        if (job->kinds & jobs_running_kinds() & kind)
            carry_out_kind(kind, job);
    }
}

unsigned jobs_pending_kinds(void)
{
    return (cpu_sliced.task.is_pending ? PROFILE_CPU : 0) |
           (heap_sliced.task.is_pending ? PROFILE_HEAP : 0);
}

void jobs_continue(int64_t end_ns)
{
    side_task_run_until(&cpu_sliced.task, end_ns);
    if (!cpu_sliced.task.is_pending)
        side_task_run_until(&heap_sliced.task, end_ns);
    if (jobs_pending_kinds())
        schedule_note_slice(os_clock_ns(CLOCK_MONOTONIC));
}

void jobs_finish_pending(unsigned kinds)
{
    if (kinds & PROFILE_CPU)
        side_task_run_until(&cpu_sliced.task, SIDE_TASK_TO_THE_END);
    if (kinds & PROFILE_HEAP)
        side_task_run_until(&heap_sliced.task, SIDE_TASK_TO_THE_END);
}

void jobs_begin_sliced(struct job job)
{
    for (unsigned kind = PROFILE_CPU; kind <= PROFILE_HEAP; kind++) {
        struct sliced *sliced = kind == PROFILE_CPU ? &cpu_sliced : &heap_sliced;
        if (!(job.kinds & kind))
            continue;
        sliced->job = job;
        sliced->job.kinds = kind;
        /* A sanitizer objects to the switching of stacks. */
        if (program_has_sanitizer() || !side_task_begin(&sliced->task, carry_out, &sliced->job))
            carry_out(&sliced->job);
    }
}

void jobs_run(struct job *job)
{
    jobs_finish_pending(PROFILE_BOTH);
    carry_out(job);
}

void jobs_write_checkpoint(unsigned kinds)
{
    jobs_run(&(struct job){
        .kinds = kinds, .reason = "checkpoint", .state = STAMP_RUNNING, .is_checkpoint = true});
}

/* A live checkpoint cannot tell how much of a mapping counts. */
bool jobs_heap_is_slow_to_write(void)
{
    return stack_counters_index_limit() >= MANY_STACKS && series_can_write_ahead(&heap_series) &&
           !settings.heap_mmap && !settings.heap_only_mmap;
}

void jobs_write_live_checkpoint(void)
{
    schedule_note_live_checkpoint(stack_counters_read_totals());
    series_write_ahead(&heap_series, heap_profiler_write_live);
}

void jobs_after_fork_in_child(void)
{
    side_task_forget(&cpu_sliced.task);
    side_task_forget(&heap_sliced.task);
    series_after_fork_in_child(&cpu_series);
    series_after_fork_in_child(&heap_series);
}
