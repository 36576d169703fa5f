/* A sampled block has the count of forks in its tag, and any other has it beside its site. */
#include "heapdump/leaks/inherited.h"

#include "base/os/os.h"
#include "base/os/page_table.h"
#include "base/os/tasks.h"
#include "base/side_stack.h"
#include "heapdump/heap_observer.h"
#include "heapdump/leaks/marks.h"
#include "heapdump/scan/snapshot.h"
#include "malloc/control.h"

#include <sys/single_threaded.h>

static bool is_started, have_threads_vanished, are_unknown;
static atomic_bool has_children;
static _Thread_local bool forks_from_threads;

void leak_inherited_start(void)
{
    is_started = true;
}

static unsigned fork_marks(void)
{
    return atomic_load_explicit(&heap_observer_process_marks, memory_order_relaxed);
}

bool leak_inherited_blocks_exist(void)
{
    return fork_marks() != 0;
}

bool leak_is_inherited(const struct survey_block *block)
{
    unsigned marks = fork_marks();
    if (!marks)
        return false;
    if (!block->sampled)
        return !block->is_own && !are_unknown;
    return (tag_marks(block->tag) & MARK_LAST_FORK) != marks || marks == MARK_LAST_FORK;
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
    bool has_company = !__libc_single_threaded;
    if (has_company && is_started)
        side_stack_run(look_for_threads, &has_company);
    forks_from_threads = has_company;
    has_children = true;
}

void leak_inherited_after_fork_in_child(void)
{
    has_children = false;
    have_threads_vanished |= forks_from_threads;
    if (!forks_from_threads && heap_observer_mode().checking != CHECKING_SITES)
        return;
    if (fork_marks() < MARK_LAST_FORK)
        heap_observer_process_marks += MARK_FORK_STEP;
    if (is_started && !malloc_is_interrupted())
        heap_observer_keep_sites_in_child();
    are_unknown = heap_observer_mode().checking < CHECKING_SITES;
}
