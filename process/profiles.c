#include "process/profiles.h"

#include "base/hash.h"
#include "base/lock.h"
#include "base/message.h"
#include "base/numbers.h"
#include "base/os/os.h"
#include "base/settings.h"
#include "base/side_stack.h"
#include "heapdump/profiler.h"
#include "heapdump/scan/snapshot.h"
#include "heapdump/scan/stop/restart.h"
#include "malloc/control.h"
#include "process/files/claim.h"
#include "process/files/handover.h"
#include "process/files/held.h"
#include "process/identity.h"
#include "process/memory_limit.h"
#include "process/next.h"
#include "process/program.h"
#include "process/signals/actions.h"
#include "process/signals/checkpoint_timer.h"
#include "process/signals/threads.h"

#include <errno.h>
#include <string.h>

/* What a shell allocates between fork and exec is well below this. */
#define WORTH_A_DUMP_BYTES (64 * KIB)
#define WORTH_KEEPING_NS NS_PER_SECOND

static atomic_bool is_enabled;
atomic_bool profiles_have_schedule;

/* Guards jobs.h, schedule.h and the series. It is held only on a side stack, where no signal
 * arrives, and its holder never waits for the allocator. */
static struct lock lock;

struct turn {
    void (*function)(void *context);
    void *context;
};

static void take_turn(void *context)
{
    const struct turn *turn = context;
    lock_acquire(&lock);
    jobs_finish_pending(PROFILE_BOTH);
    turn->function(turn->context);
    lock_release(&lock);
}

static void in_turn(void (*function)(void *context), void *context)
{
    side_stack_run(take_turn, &(struct turn){function, context});
}

void profiles_enable(void)
{
    is_enabled = true;
}

bool profiles_belong_here(void)
{
    return is_enabled && identity_is_ours();
}

unsigned profiles_running(void)
{
    return profiles_belong_here() ? jobs_running_kinds() : 0;
}

/* ---- Writing when it is due ---- */

static struct job job_for(struct due due)
{
    struct job job = {.kinds = due.kinds, .reason = "interval", .state = STAMP_RUNNING};
    job.is_thinned = due.cause == DUE_DEFAULT_TRIGGER;
    job.is_checkpoint = due.cause == DUE_CHECKPOINT;
    if (due.cause == DUE_INTERVAL && jobs_series(PROFILE_CPU)->name.numbering == NUMBERING_TOGGLED)
        job.kinds &= ~PROFILE_CPU;
    if (job.is_checkpoint)
        job.reason = "checkpoint";
    return job;
}

static bool heap_is_at_risk(void)
{
    return heap_profiler_is_running() && schedule_heap_is_at_risk(stack_counters_read_totals());
}

static void save_heap_now(bool is_slow)
{
    if (is_slow) {
        jobs_write_live_checkpoint();
        return;
    }
    if (!(jobs_pending_kinds() & PROFILE_HEAP))
        jobs_begin_sliced(job_for((struct due){PROFILE_HEAP, DUE_CHECKPOINT}));
    jobs_finish_pending(PROFILE_HEAP);
}

/* Returns whether memory should be given back. */
static bool look(void)
{
    unsigned running = jobs_running_kinds();
    struct schedule_moment moment = jobs_moment();
    bool heap_is_slow = jobs_heap_is_slow_to_write();
    unsigned overdue = jobs_pending_kinds() & schedule_cannot_wait(&moment, heap_is_slow);
    if (overdue) {
        jobs_finish_pending(overdue);
        moment = jobs_moment();
    }
    if (running && memory_limit_has_come_closer(moment.now_ns, moment.heap.live / WEIGHT_ONE)) {
        jobs_run(&(struct job){
            .kinds = running, .reason = "memory", .state = STAMP_RUNNING, .is_thinned = true});
        return true;
    }
    bool is_at_risk = heap_is_at_risk();
    jobs_begin_sliced(job_for(schedule_take_due(running, jobs_pending_kinds(), &moment)));
    if (is_at_risk)
        save_heap_now(heap_is_slow);
    jobs_continue(moment.now_ns + SCHEDULE_SLICE_NS);
    /* A dump that has just ended may have been read while the heap was smaller. */
    if (heap_is_at_risk())
        save_heap_now(heap_is_slow);
    return false;
}

static void look_in_turn(void *must_wait)
{
    if (!profiles_belong_here())
        return;
    if (*(bool *)must_wait)
        lock_acquire(&lock);
    else if (!lock_try(&lock))
        return;
    bool should_trim = look();
    lock_release(&lock);
    snapshot_reap();
    if (should_trim)
        malloc_release_memory();
}

/* A thread waits for another's write only when the heap would outgrow its files meanwhile. */
static void look_if_wanted(bool may_wait)
{
    bool has_heap = heap_profiler_is_running();
    struct stack_counters_totals heap = {0};
    if (has_heap)
        heap = stack_counters_read_totals();
    int64_t now_ns = os_clock_ns(CLOCK_MONOTONIC);
    bool must_wait = may_wait && has_heap && schedule_heap_is_at_risk(heap);
    bool is_wanted = schedule_wants_look(now_ns, has_heap ? &heap : NULL) ||
                     memory_limit_wants_look(heap.live / WEIGHT_ONE);
    if (is_wanted && is_enabled &&
        (must_wait || atomic_load_explicit(&lock.state, memory_order_relaxed) == LOCK_FREE))
        side_stack_run(look_in_turn, &must_wait);
}

void profiles_catch_up(void)
{
    look_if_wanted(false);
}

static void on_heap_activity(void)
{
    look_if_wanted(true);
}

void profiles_start_checkpoint_timer(void)
{
    if (!wrappers_are_in_force())
        return;
    actions_expect_samples();
    restart_expect_timer_signals();
    checkpoint_timer_start(profiles_catch_up);
    thread_setup_adopt();
}

/* ---- Writing on demand ---- */

static void run_job(void *job)
{
    jobs_run(job);
}

static unsigned run(struct job job)
{
    if (job.kinds & profiles_running())
        in_turn(run_job, &job);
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
        series_mark_ended(jobs_series(kind));
        jobs_stop_profiler(kind, -1);
    }
}

void profiles_abandon(unsigned kinds)
{
    if (kinds & profiles_running())
        in_turn(abandon, &kinds);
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
        in_turn(run_and_fall_silent, &job);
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
        in_turn(write_and_keep_from_next_program, &job);
}

static void offer_open_files(unsigned kinds, bool stay_open)
{
    for (unsigned kind = PROFILE_CPU; kind <= PROFILE_HEAP; kind++) {
        if (kinds & kind)
            handover_offer(jobs_series(kind), stay_open, !identity_is_ours());
    }
}

void profiles_hand_over(unsigned kinds)
{
    offer_open_files(kinds, true);
}

void profiles_take_back(void)
{
    offer_open_files(PROFILE_BOTH, false);
}

void profiles_write_before_daemon(void)
{
    run((struct job){.kinds = PROFILE_BOTH, .reason = "exit", .state = STAMP_ENDED});
}

static void write_checkpoint(unsigned kinds)
{
    jobs_run(&(struct job){
        .kinds = kinds, .reason = "checkpoint", .state = STAMP_RUNNING, .is_checkpoint = true});
}

static void hold_files(void *unused)
{
    (void)unused;
    for (unsigned kind = PROFILE_CPU; kind <= PROFILE_HEAP; kind++) {
        struct series *series = jobs_series(kind);
        bool is_ready =
            series->main.holds_newest && series->is_unfinished && !series->ahead.newest[0];
        if (!(jobs_running_kinds() & kind) || is_ready)
            continue;
        if (!series->main.holds_newest)
            held_begin(series);
        write_checkpoint(kind);
    }
}

void profiles_before_losing_rights(void)
{
    if (profiles_running())
        in_turn(hold_files, NULL);
}

static void let_go_if_needless(void *unused)
{
    (void)unused;
    for (unsigned kind = PROFILE_CPU; kind <= PROFILE_HEAP; kind++) {
        struct series *series = jobs_series(kind);
        /* A live checkpoint in the spool has yet to be removed from there. */
        if (!held_has_lost_folder(series) && !series->ahead.newest[0])
            held_end(series);
    }
}

void profiles_after_losing_rights(void)
{
    if (profiles_running())
        in_turn(let_go_if_needless, NULL);
}

/* ---- Start ---- */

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

void profiles_name(enum profile_kind kind, struct family_name *name, bool is_descendant)
{
    in_turn(name_series,
            &(struct start){.kind = kind, .family_name = name, .is_descendant = is_descendant});
}

static bool start_profiler(enum profile_kind kind, const struct cpu_profile_options *options)
{
    const char *stem = jobs_series(kind)->stem;
    struct cpu_profile_options own = options ? *options : (struct cpu_profile_options){0};
    own.after_sample = profiles_catch_up;
    if (program_has_thread_sanitizer()) {
        message_print("no profile at %s: " PROGRAM_THREAD_SANITIZER_TEXT, stem);
        return false;
    }
    if (!stem[0] || (jobs_running_kinds() & kind) ||
        !(kind == PROFILE_CPU ? cpu_profile_start(stem, &own)
                              : heap_profiler_start(on_heap_activity, schedule_follows_traffic())))
        return false;
    jobs_note_start(kind);
    profiles_have_schedule = true;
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
    in_turn(function, &start);
    if (start.succeeded && start.kind == PROFILE_HEAP)
        heap_profiler_watch_allocator();
    return start.succeeded;
}

bool profiles_start(enum profile_kind kind)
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
    if (start->is_named_here || !handover_take(series)) {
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
        write_checkpoint(start->kind);
}

void profiles_claim_name(enum profile_kind kind, bool is_first, bool is_named_here,
                         bool claims_for_run)
{
    in_turn(claim_name, &(struct start){.kind = kind,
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

bool profiles_start_named(struct profile_start wanted)
{
    return run_start(name_and_start, (struct start){.kind = wanted.kind,
                                                    .name = wanted.name,
                                                    .options = wanted.options,
                                                    .needs_folder = wanted.needs_folder});
}

static void take_names(void *kinds)
{
    write_checkpoint(*(unsigned *)kinds);
}

void profiles_take_names(unsigned kinds)
{
    in_turn(take_names, &kinds);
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

void profiles_toggle_cpu(void)
{
    in_turn(toggle, NULL);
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
        in_turn(tell_how_to_read, &kinds);
}

/* ---- Fork ---- */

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
    lock = (struct lock){0};
    if (!side_stack_try(restart_in_child, NULL)) {
        is_enabled = false;
        message_write(no_memory, sizeof no_memory - 1);
    }
}
