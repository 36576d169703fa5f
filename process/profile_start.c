#include "process/profile_start.h"

#include "base/hash.h"
#include "base/message.h"
#include "base/os/os.h"
#include "base/settings.h"
#include "heapdump/profiler.h"
#include "process/due_files.h"
#include "process/files/claim.h"
#include "process/files/handover.h"
#include "process/identity.h"
#include "process/lost_rights.h"
#include "process/program.h"
#include "process/turn.h"

#include <errno.h>
#include <string.h>

struct start {
    enum profile_kind kind;
    const char *name;
    const struct cpu_profile_options *options;
    struct family_name *family_name;
    bool is_first, is_named_here, claims_for_run, is_descendant, needs_folder, succeeded;
};

static enum numbering usual_numbering(enum profile_kind kind)
{
    if (kind == PROFILE_HEAP)
        return NUMBERING_HEAP;
    return settings.continuous_interval_ns > 0 ? NUMBERING_CPU : NUMBERING_NONE;
}

static void name_series(void *context)
{
    const struct start *start = context;
    bool is_toggled = start->kind == PROFILE_CPU && settings.cpu_toggle_signal;
    start->family_name->numbering = is_toggled ? NUMBERING_TOGGLED : usual_numbering(start->kind);
    series_name(jobs_series(start->kind), start->family_name, start->is_descendant);
}

void profile_start_name(enum profile_kind kind, struct family_name *name, bool is_descendant)
{
    turn_run(name_series,
             &(struct start){.kind = kind, .family_name = name, .is_descendant = is_descendant});
}

static bool start_profiler(enum profile_kind kind, const struct cpu_profile_options *options)
{
    const char *stem = jobs_series(kind)->stem;
    struct cpu_profile_options own = options ? *options : (struct cpu_profile_options){0};
    own.after_sample = due_files_catch_up;
    if (program_has_thread_sanitizer()) {
        message_print("no profile at %s: " PROGRAM_THREAD_SANITIZER_TEXT, stem);
        return false;
    }
    if (!stem[0] || (jobs_running_kinds() & kind) ||
        !(kind == PROFILE_CPU
              ? cpu_profile_start(stem, &own)
              : heap_profiler_start(due_files_after_heap_activity, schedule_follows_traffic())))
        return false;
    jobs_note_start(kind);
    due_files_have_schedule = true;
    return true;
}

static void start_as_named(void *context)
{
    struct start *start = context;
    start->succeeded = start_profiler(start->kind, NULL);
}

/* The allocator learns of it outside the lock. */
static bool run_start(void (*function)(void *context), struct start start)
{
    turn_run(function, &start);
    if (start.succeeded && start.kind == PROFILE_HEAP)
        heap_profiler_watch_allocator();
    return start.succeeded;
}

bool profile_start_as_named(enum profile_kind kind)
{
    return run_start(start_as_named, (struct start){.kind = kind});
}

static void tell_if_blind(enum profile_kind kind)
{
    if (kind == PROFILE_HEAP && program_has_own_malloc() && !settings.heap_only_mmap)
        message_print(
            "the heap profile of %s (pid %d) will miss its blocks: " PROGRAM_OWN_MALLOC_TEXT
            ". It has one of its own, or a sanitizer's, or loaded hprof by dlopen",
            program_invocation_short_name, os_process_id());
}

static bool counts_on(enum profile_kind kind)
{
    return kind == PROFILE_HEAP && !settings.heap_cleanup;
}

static void claim_series(enum profile_kind kind)
{
    claim_name_for_process(jobs_series(kind), counts_on(kind));
}

/* The profiler runs even if it cannot write, as the program may yet change that. */
static void claim_name(void *context)
{
    const struct start *start = context;
    tell_if_blind(start->kind);
    struct series *series = jobs_series(start->kind);
    bool has_open_files = !start->is_named_here && handover_take(series);
    if (has_open_files) {
        lost_rights_may_hold_files = true;
    } else {
        series_make_folder(series);
        /* One line is enough for all the commands of a script, but an exec may lose rights. */
        if (!series_check(series, start->is_named_here || settings.program ? COMPLAIN_ALWAYS
                                  : start->is_first                        ? COMPLAIN_OF_RIGHTS
                                                                           : COMPLAIN_NEVER))
            return;
        if (start->is_first)
            claim_series(start->kind);
        else if (start->claims_for_run && !counts_on(start->kind))
            claim_name_for_run(series);
        if (start->is_named_here && !counts_on(start->kind))
            claim_all_names(series);
    }
    /* The heap profiler has started before the program was known. */
    if (program_ends_past_libc())
        jobs_note_start(start->kind);
    if (start->is_first || program_ends_past_libc())
        jobs_write_checkpoint(start->kind);
}

void profile_start_claim_name(enum profile_kind kind, bool is_first, bool is_named_here,
                              bool claims_for_run)
{
    turn_run(claim_name, &(struct start){.kind = kind,
                                         .is_first = is_first,
                                         .is_named_here = is_named_here,
                                         .claims_for_run = claims_for_run});
}

static void name_and_start(void *context)
{
    struct start *start = context;
    struct series *series = jobs_series(start->kind);
    struct family_name name = {.numbering = usual_numbering(start->kind),
                               .run = identity_token(),
                               .run_start_ns = os_clock_ns(CLOCK_REALTIME)};
    if ((jobs_running_kinds() & start->kind) || !name_make_pattern(name.pattern, start->name, ""))
        return;
    /* Numbers go on from this process's earlier files, but a single file would be lost. */
    if (name.numbering == NUMBERING_NONE)
        name.run += hash_mix((uint64_t)name.run_start_ns);
    else if (!strcmp(name.pattern, series->name.pattern))
        name.run = series->name.run;
    series_name(series, &name, false);
    if (!start->needs_folder)
        series_make_folder(series);
    if (!series_check(series, COMPLAIN_ALWAYS))
        return;
    tell_if_blind(start->kind);
    claim_series(start->kind);
    start->succeeded = start_profiler(start->kind, start->options);
}

bool profile_start_on_request(struct profile_start wanted)
{
    return run_start(name_and_start, (struct start){.kind = wanted.kind,
                                                    .name = wanted.name,
                                                    .options = wanted.options,
                                                    .needs_folder = wanted.needs_folder});
}

static void take_names(void *kinds)
{
    jobs_write_checkpoint(*(unsigned *)kinds);
}

void profile_start_take_names(unsigned kinds)
{
    turn_run(take_names, &kinds);
}

static void toggle(void *unused)
{
    (void)unused;
    if (jobs_running_kinds() & PROFILE_CPU)
        jobs_run(&(struct job){
            .kinds = PROFILE_CPU, .reason = "request", .state = STAMP_ENDED, .stops = true});
    else
        start_profiler(PROFILE_CPU, NULL);
}

void profile_start_toggle_cpu(void)
{
    turn_run(toggle, NULL);
}
