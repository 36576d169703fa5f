#include "process/profiles.h"

#include "base/message.h"
#include "base/numbers.h"
#include "base/side_stack.h"
#include "heapdump/profiler.h"
#include "process/identity.h"
#include "process/turn.h"

#include <string.h>

/* What a shell allocates between fork and exec is well below this. */
#define WORTH_A_DUMP_BYTES (64 * KIB)
#define WORTH_KEEPING_NS NS_PER_SECOND

static atomic_bool is_enabled;

void profiles_enable(void)
{
    is_enabled = true;
}

bool profiles_are_enabled(void)
{
    return is_enabled;
}

bool profiles_belong_here(void)
{
    return is_enabled && identity_is_ours();
}

unsigned profiles_running(void)
{
    return profiles_belong_here() ? jobs_running_kinds() : 0;
}

static void run_job(void *job)
{
    jobs_run(job);
}

static unsigned run(struct job job)
{
    if (job.kinds & profiles_running())
        turn_run(run_job, &job);
    return job.written;
}

unsigned profiles_write(unsigned kinds, const char *reason, written_file_visitor *visit,
                        void *context)
{
    return run((struct job){.kinds = kinds,
                            .reason = reason,
                            .state = STAMP_RUNNING,
                            .visit = visit,
                            .context = context});
}

unsigned profiles_stop(unsigned kinds, written_file_visitor *visit, void *context)
{
    return run((struct job){.kinds = kinds,
                            .reason = "request",
                            .state = STAMP_ENDED,
                            .is_final = true,
                            .stops = true,
                            .visit = visit,
                            .context = context});
}

void profiles_stop_at_exit(unsigned kinds)
{
    run((struct job){
        .kinds = kinds, .reason = "exit", .state = STAMP_ENDED, .is_final = true, .stops = true});
}

void profiles_stop_at_signal(void)
{
    run((struct job){.kinds = PROFILE_BOTH,
                     .reason = "signal",
                     .state = STAMP_SIGNALLED,
                     .is_final = true,
                     .stops = true});
}

static void abandon(void *kinds)
{
    for (unsigned kind = PROFILE_CPU; kind <= PROFILE_HEAP; kind++) {
        if (!(*(unsigned *)kinds & jobs_running_kinds() & kind))
            continue;
        series_mark(jobs_series(kind), STAMP_ENDED);
        jobs_stop_profiler(kind, -1);
    }
}

void profiles_abandon(unsigned kinds)
{
    if (kinds & profiles_running())
        turn_run(abandon, &kinds);
}

static void run_and_fall_silent(void *job)
{
    schedule_set_silent(true);
    jobs_run(job);
}

void profiles_write_last_dump(struct heap_leaks leaks)
{
    struct job job = {.kinds = PROFILE_HEAP,
                      .reason = "exit",
                      .state = STAMP_ENDED,
                      .is_final = true,
                      .leaks = leaks};
    if (job.kinds & profiles_running())
        turn_run(run_and_fall_silent, &job);
}

/* A wrapper's CPU profile may give way to the real program's. A server that reloads by exec has
 * done more, and its profile is worth keeping. */
static void write_and_keep_from_next_program(void *context)
{
    struct job *job = context;
    run_and_fall_silent(job);
    if (job->written & PROFILE_CPU && cpu_profile_covered_ns() >= WORTH_KEEPING_NS)
        series_keep_past_exec(jobs_series(PROFILE_CPU));
}

void profiles_write_before_exec(void)
{
    bool is_fork_child = identity_is_fork_child();
    /* A script forks and execs hundreds of times, with nothing to show in between. */
    struct job job = {.reason = "exec", .state = STAMP_ENDED, .is_final = true};
    if ((!is_fork_child || cpu_profile_state().samples) && !jobs_series(PROFILE_CPU)->is_in_place)
        job.kinds |= PROFILE_CPU;
    if (!is_fork_child || heap_profiler_allocated_bytes() >= WORTH_A_DUMP_BYTES)
        job.kinds |= PROFILE_HEAP;
    if (job.kinds & profiles_running())
        turn_run(write_and_keep_from_next_program, &job);
}

static void mark_running(void *unused)
{
    (void)unused;
    for (unsigned kind = PROFILE_CPU; kind <= PROFILE_HEAP; kind++) {
        if (jobs_running_kinds() & kind)
            series_mark(jobs_series(kind), STAMP_RUNNING);
    }
}

void profiles_after_failed_exec(void)
{
    if (profiles_running())
        turn_run(mark_running, NULL);
}

void profiles_write_before_daemon(void)
{
    run((struct job){.kinds = PROFILE_BOTH, .reason = "exit", .state = STAMP_ENDED});
}

void profiles_copy_name(enum profile_kind kind, char path[PATH_MAX])
{
    const struct series *series = jobs_series(kind);
    memcpy(path, series->stem, PATH_MAX);
    if (series->is_in_place)
        path[0] = '\0';
}

/* As one word of a shell's. */
static char *append_word(char *end, const char *text)
{
    bool is_plain = true;
    for (const char *at = text; *at; at++)
        is_plain &= (*at >= 'a' && *at <= 'z') || (*at >= 'A' && *at <= 'Z') ||
                    strchr("0123456789/._-+,@%", *at);
    end = stpcpy(end, is_plain ? " " : " '");
    for (; *text; text++)
        end = *text == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, text, 1);
    return stpcpy(end, is_plain ? "" : "'");
}

static void tell_how_to_read(void *kinds)
{
    char words[2 * (sizeof "'\\''" * PATH_MAX)] = "", *end = words;
    for (unsigned kind = PROFILE_CPU; kind <= PROFILE_HEAP; kind++) {
        const struct series *series = jobs_series(kind);
        bool is_toggled = series->name.numbering == NUMBERING_TOGGLED;
        if ((*(unsigned *)kinds & kind) && series->main.newest[0] && !series->is_in_place)
            end = append_word(end, is_toggled ? series->main.newest : series->stem);
    }
    if (words[0])
        message_print("to read the profiles: hprof%s", words);
}

void profiles_tell_how_to_read(unsigned kinds)
{
    if (kinds)
        turn_run(tell_how_to_read, &kinds);
}

static void restart_in_child(void *unused)
{
    (void)unused;
    jobs_after_fork_in_child();
    cpu_profile_after_fork_in_child(jobs_series(PROFILE_CPU)->stem);
    heap_profiler_after_fork_in_child();
    if (!jobs_series(PROFILE_HEAP)->stem[0])
        heap_profiler_stop();
    jobs_note_start(PROFILE_CPU);
    jobs_note_start(PROFILE_HEAP);
}

void profiles_after_fork_in_child(void)
{
    static const char no_memory[] = "hprof: out of memory; a forked child gets no profile\n";
    turn_after_fork_in_child();
    if (!side_stack_try(restart_in_child, NULL)) {
        is_enabled = false;
        message_write(no_memory, sizeof no_memory - 1);
    }
}
