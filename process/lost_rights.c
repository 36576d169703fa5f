#include "process/lost_rights.h"

#include "base/message.h"
#include "base/numbers.h"
#include "process/files/handover.h"
#include "process/files/held.h"
#include "process/identity.h"
#include "process/profiles.h"
#include "process/turn.h"

atomic_bool lost_rights_may_hold_files;
static unsigned spawns_under_way; /* under the turn lock */

static void hold_files(void *context)
{
    const struct rights_change *change = context;
    lost_rights_may_hold_files = true;
    message_hold_log(change->is_chroot);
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

static void offer(unsigned kinds, bool is_for_child)
{
    for (unsigned kind = PROFILE_CPU; kind <= PROFILE_HEAP; kind++)
        handover_offer(jobs_series(kind), kinds & kind, is_for_child);
}

void lost_rights_before_exec(unsigned kinds)
{
    if (lost_rights_may_hold_files)
        offer(kinds, !identity_is_ours());
}

void lost_rights_after_failed_exec(void)
{
    lost_rights_before_exec(0);
}

static void begin_spawn(void *kinds)
{
    spawns_under_way++;
    offer(*(unsigned *)kinds, true);
}

void lost_rights_before_spawn(unsigned kinds)
{
    if (profiles_belong_here())
        turn_run(begin_spawn, &kinds);
}

static void end_spawn(void *unused)
{
    (void)unused;
    spawns_under_way -= spawns_under_way > 0;
    if (!spawns_under_way)
        offer(0, true);
}

void lost_rights_after_spawn(void)
{
    if (profiles_belong_here())
        turn_run(end_spawn, NULL);
}

void lost_rights_after_fork_in_child(void)
{
    if (spawns_under_way) {
        spawns_under_way = 0;
        end_spawn(NULL);
    }
}
