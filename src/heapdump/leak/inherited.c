/* A sampled block has the count of such forks in its tag. The unsampled ones are known by where
 * they lay at the last of them. */
#include "heapdump/leak/inherited.h"

#include "base/os/os.h"
#include "base/os/tasks.h"
#include "base/own_array.h"
#include "base/side_stack.h"
#include "heapdump/leak/check.h"
#include "heapdump/leak/marks.h"
#include "heapdump/tracker.h"
#include "malloc/control.h"

#include <stdlib.h>
#include <sys/single_threaded.h>

/* Unsampled blocks that follow each other without a gap. */
struct run {
    uintptr_t start, end;
};

static bool is_started;
static _Thread_local bool forks_from_threads;
static struct own_array runs; /* of struct run, in address order */
static bool are_runs_known;

void leak_inherited_start(void)
{
    is_started = true;
}

static unsigned fork_marks(void)
{
    return atomic_load_explicit(&tracker_process_marks, memory_order_relaxed);
}

bool leak_inherited_blocks_exist(void)
{
    return fork_marks() != 0;
}

static int compare_with_run(const void *address, const void *element)
{
    const struct run *run = element;
    return (uintptr_t)address < run->start ? -1 : (uintptr_t)address >= run->end;
}

static bool lies_in_a_run(uintptr_t address)
{
    return bsearch((const void *)address, runs.data, runs.bytes / sizeof(struct run),
                   sizeof(struct run), compare_with_run) != NULL;
}

bool leak_is_inherited(const struct survey_block *block)
{
    unsigned marks = fork_marks();
    if (!marks)
        return false;
    if (!block->sampled)
        return !are_runs_known || lies_in_a_run(block->start);
    return (tag_unpack(block->tag).marks & MARK_LAST_FORK) != marks || marks == MARK_LAST_FORK;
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

void leak_check_before_fork(void)
{
    /* Checks may yet be started in the child; until they are, a guess on the safe side will do. */
    bool has_company = !__libc_single_threaded;
    if (has_company && is_started)
        side_stack_run(look_for_threads, &has_company);
    forks_from_threads = has_company;
}

static void extend_runs(const struct survey_block *block, void *context)
{
    struct run *last = context;
    if (block->sampled)
        return;
    if (block->start != last->end) {
        are_runs_known &= own_array_append(&runs, last, sizeof *last);
        last->start = block->start;
    }
    last->end = block->start + block->size;
}

static void note_runs(void *unused)
{
    (void)unused;
    malloc_freeze();
    are_runs_known = survey_begin();
    if (are_runs_known) {
        struct run last = {0};
        survey_each_block(extend_runs, &last);
        are_runs_known &= own_array_append(&runs, &last, sizeof last);
        survey_end();
    }
    malloc_thaw();
}

void leak_inherited_after_fork_in_child(void)
{
    if (!forks_from_threads)
        return;
    if (fork_marks() < MARK_LAST_FORK)
        tracker_process_marks += MARK_FORK_STEP;
    are_runs_known = false;
    own_array_free(&runs);
    if (is_started && !leak_check_is_exact() && !malloc_is_interrupted())
        side_stack_run(note_runs, NULL);
}
