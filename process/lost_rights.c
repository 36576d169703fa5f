#include "process/lost_rights.h"

#include "base/message.h"
#include "base/numbers.h"
#include "base/os/wait.h"
#include "base/side_stack.h"
#include "heapdump/leaks/check.h"
#include "process/files/handover.h"
#include "process/files/held.h"
#include "process/identity.h"
#include "process/profiles.h"
#include "process/run_identity.h"
#include "process/turn.h"

atomic_bool lost_rights_may_hold_files;

/* Sets of files have a bit for each note, up to the log's. */
enum { FILE_COUNT = NOTE_LOG_OWNER + 1, ALL_FILES = (1 << FILE_COUNT) - 1 };
/* A kind of spawn is the set that it wants, and perhaps this bit. */
enum { BY_SYSTEM = 1 << FILE_COUNT, KIND_COUNT = 2 * BY_SYSTEM, LOAN_IS_COUNTED = KIND_COUNT };

/* A spawn that takes longer no longer counts: it waits for another thread, or is past its exec.
 * `system` mostly is, since it returns only when its command ends; but one that must get no file
 * is given the full time. */
enum {
    SPAWN_PATIENCE_NS = 100 * NS_PER_MS,
    SYSTEM_PATIENCE_NS = 10 * NS_PER_MS,
    SPAWN_POLL_NS = NS_PER_MS / 10
};

/* Threads share the flags of their descriptors, so a file stays open across an exec only while
 * every spawn that is under way wants it. The locks are held on a side stack. */
static struct {
    struct lock queue; /* to begin one */
    struct lock lock;  /* to change a count and the flags */
    struct {
        atomic_int count;
        _Atomic int64_t awaited_until_ns;
    } wanting[KIND_COUNT];
} spawns;

static void hold_files(void *context)
{
    const struct rights_change *change = context;
    lost_rights_may_hold_files = true;
    message_hold_log(change->is_chroot);
    if (change->is_chroot)
        leak_check_note_chroot();
    for (unsigned kind = PROFILE_CPU; kind <= PROFILE_HEAP; kind++) {
        struct series *series = jobs_series(kind);
        if (!(jobs_running_kinds() & kind))
            continue;
        bool is_ready =
            series->main.holds_newest && series->is_unfinished && !series->ahead.newest[0];
        if (!series->main.holds_newest && !series->is_jailed)
            series_make_folder(series);
        if (!series->main.holds_newest)
            held_begin(series);
        if (!is_ready)
            jobs_write_checkpoint(kind);
        if (change->last_user)
            held_give_to(series, change->last_user);
        series->is_jailed |= change->is_chroot;
    }
}

void lost_rights_before_change(struct rights_change change)
{
    if (profiles_belong_here())
        turn_run(hold_files, &change);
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

void lost_rights_after_change(void)
{
    if (profiles_running())
        turn_run(let_go_if_needless, NULL);
}

int lost_rights_find_held(unsigned first, unsigned last)
{
    const struct series *cpu = jobs_series(PROFILE_CPU), *heap = jobs_series(PROFILE_HEAP);
    /* Read without the lock: a torn copy names no open file. */
    const struct own_descriptor held[] = {cpu->main.held, cpu->spool, heap->main.held, heap->spool,
                                          message_held_log()};
    int lowest = -1;
    for (size_t i = 0; i < COUNT_OF(held); i++) {
        unsigned number = (unsigned)held[i].number;
        if (number >= first && number <= last && own_descriptor_is_open(held[i])) {
            lowest = held[i].number;
            last = number;
        }
    }
    return lowest;
}

static void offer(unsigned files, bool is_for_child)
{
    handover_offer(jobs_series(PROFILE_CPU), files & 1 << NOTE_CPU_OWNER, is_for_child);
    handover_offer(jobs_series(PROFILE_HEAP), files & 1 << NOTE_HEAP_OWNER, is_for_child);
    handover_offer_log(files & 1 << NOTE_LOG_OWNER);
}

struct launch {
    struct program_name name;
    char *const *environment;
    unsigned files;
    bool waits_for_child;
};

/* A program without the library would keep them open for good, and could write to them. */
static void choose_files(struct launch *launch)
{
    for (int note = 0; note < FILE_COUNT; note++)
        launch->files |= run_identity_is_passed_on(note, launch->environment) ? 1 << note : 0;
    if (!launch->files || lost_rights_find_held(0, UINT_MAX) < 0 ||
        !run_identity_library_is_readable(launch->environment) ||
        program_file_ignores_preloads(launch->name))
        launch->files = 0;
}

static void offer_for_exec(void *context)
{
    struct launch *launch = context;
    choose_files(launch);
    offer(launch->files, !identity_is_ours());
}

void lost_rights_before_exec(struct program_name name, char *const *environment)
{
    if (lost_rights_may_hold_files)
        side_stack_run(offer_for_exec, &(struct launch){name, environment, 0, false});
}

void lost_rights_after_failed_exec(void)
{
    if (lost_rights_may_hold_files)
        offer(0, !identity_is_ours());
}

static bool is_awaited(unsigned kind)
{
    return spawns.wanting[kind].count > 0 &&
           os_clock_ns(CLOCK_MONOTONIC) < spawns.wanting[kind].awaited_until_ns;
}

static void count_spawn(unsigned own_kind, int step)
{
    lock_acquire(&spawns.lock);
    spawns.wanting[own_kind].count += step;
    unsigned wanted_by_any = 0, wanted_by_all = ALL_FILES;
    for (unsigned kind = 0; kind < KIND_COUNT; kind++) {
        wanted_by_any |= spawns.wanting[kind].count > 0 ? kind : 0;
        wanted_by_all &= is_awaited(kind) ? kind : wanted_by_all;
    }
    offer(wanted_by_any & wanted_by_all, true);
    lock_release(&spawns.lock);
}

static void wait_for_other_kinds(unsigned files)
{
    for (unsigned kind = 0; kind < KIND_COUNT; kind++) {
        while ((kind & ALL_FILES) != files && is_awaited(kind))
            os_sleep_ns(SPAWN_POLL_NS);
    }
}

static void begin_spawn(void *context)
{
    struct launch *launch = context;
    choose_files(launch);
    lock_acquire(&spawns.queue);
    wait_for_other_kinds(launch->files);
    bool is_brief = launch->waits_for_child && launch->files;
    launch->files |= launch->waits_for_child ? BY_SYSTEM : 0;
    spawns.wanting[launch->files].awaited_until_ns =
        os_clock_ns(CLOCK_MONOTONIC) + (is_brief ? SYSTEM_PATIENCE_NS : SPAWN_PATIENCE_NS);
    count_spawn(launch->files, 1);
    lock_release(&spawns.queue);
    launch->files |= LOAN_IS_COUNTED;
}

unsigned lost_rights_before_spawn(struct program_name name, char *const *environment,
                                  bool waits_for_child)
{
    struct launch launch = {name, environment, 0, waits_for_child};
    if (lost_rights_may_hold_files && profiles_belong_here())
        side_stack_run(begin_spawn, &launch);
    return launch.files;
}

static void end_spawn(void *loan)
{
    count_spawn(*(unsigned *)loan & ~LOAN_IS_COUNTED, -1);
}

void lost_rights_after_spawn(unsigned loan)
{
    if (loan)
        side_stack_run(end_spawn, &loan);
}

void lost_rights_after_fork_in_child(void)
{
    bool was_spawning = lock_is_held(&spawns.queue) || lock_is_held(&spawns.lock);
    for (unsigned kind = 0; kind < KIND_COUNT; kind++)
        was_spawning |= spawns.wanting[kind].count != 0;
    if (was_spawning) {
        spawns = (__typeof__(spawns)){0};
        offer(0, true);
    }
}
