/* A sampled block has its epoch in its tag, and any other has the count of forks beside its site.
 * A child begins an epoch to tell its own blocks. Where claims are made, the parent does too: it
 * may allocate anew at the address of a block that a child still has. */
#include "heapdump/leaks/inherited.h"

#include "base/hash.h"
#include "base/os/os.h"
#include "base/os/page_table.h"
#include "base/os/tasks.h"
#include "base/own_table.h"
#include "base/side_stack.h"
#include "heapdump/heap_observer.h"
#include "heapdump/leaks/mode.h"
#include "heapdump/scan/snapshot.h"
#include "malloc/control.h"

static unsigned first_own_epoch; /* 0 unless older blocks are left to the parent */
/* Of uint64_t. An epoch has one once a fork has shared its blocks. */
static struct own_table epoch_identities;
static bool is_started, has_merged_verdict, have_threads_vanished, are_unknown;
static atomic_bool has_children;
static _Thread_local bool forks_from_threads;

void leak_inherited_start(void)
{
    is_started = true;
}

bool leak_inherited_blocks_exist(void)
{
    return first_own_epoch != 0;
}

bool leak_is_inherited(const struct survey_block *block)
{
    if (!first_own_epoch)
        return false;
    if (!block->sampled)
        return !block->is_own && !are_unknown;
    return tag_epoch(block->tag) < first_own_epoch;
}

void leak_inherited_make_claims(void)
{
    has_merged_verdict = true;
}

static bool makes_claims(void)
{
    return has_merged_verdict && leak_check_is_exact();
}

static uint64_t epoch_identity(unsigned epoch)
{
    const _Atomic uint64_t *identity = own_table_find(&epoch_identities, epoch, sizeof *identity);
    return identity ? *identity : 0;
}

static void share_epoch(void)
{
    _Atomic uint64_t *identity =
        own_table_reach(&epoch_identities, heap_observer_epoch++, sizeof *identity);
    if (identity)
        *identity = hash_mix(hash_mix(os_process_id()) + os_clock_ns(CLOCK_MONOTONIC));
}

uint64_t leak_family_identity(void)
{
    return epoch_identity(0);
}

uint64_t leak_shared_identity(const struct survey_block *block)
{
    uint64_t identity = block->sampled ? epoch_identity(tag_epoch(block->tag)) : 0;
    if (!identity)
        return 0;
    return hash_mix(hash_mix(hash_mix(identity + block->start) + block->size) +
                    tag_stack(block->tag));
}

bool leak_threads_have_vanished(void)
{
    return have_threads_vanished;
}

bool leak_inherited_blocks_are_unknown(void)
{
    return are_unknown;
}

bool leak_written_pages_are_unshared(void)
{
    return !has_children && !snapshot_reap() && !page_table_merges_pages();
}

static bool is_alone_so_far(int id, void *has_company)
{
    *(bool *)has_company = id != os_thread_id() && !task_status(id).has_ended;
    return !*(bool *)has_company;
}

static void look_for_threads(void *has_company)
{
    *(bool *)has_company = true;
    if (tasks_each(is_alone_so_far, has_company) != 0)
        *(bool *)has_company = true;
}

void leak_inherited_before_fork(void)
{
    /* Checks may yet be started in the child; until they are, a guess on the safe side will do. */
    bool has_company = !tasks_never_had_threads();
    if (has_company && is_started)
        side_stack_run(look_for_threads, &has_company);
    forks_from_threads = has_company;
    has_children = true;
    if (makes_claims())
        share_epoch();
}

void leak_inherited_after_fork_in_child(void)
{
    has_children = false;
    have_threads_vanished |= forks_from_threads;
    bool leaves_old_blocks = forks_from_threads || heap_observer_mode().checking == CHECKING_SITES;
    if (leaves_old_blocks || makes_claims())
        heap_observer_epoch++;
    if (!leaves_old_blocks)
        return;
    first_own_epoch = heap_observer_epoch;
    if (is_started && !malloc_is_interrupted())
        heap_observer_keep_sites_in_child();
    are_unknown = heap_observer_mode().checking < CHECKING_SITES;
}
