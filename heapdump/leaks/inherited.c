/* A sampled block has the count of such forks in its tag. The unsampled ones are known by where
 * they lie. Noting that takes a pass over the heap, which a child that soon execs must be spared.
 * So the child's first blocks are all sampled, and until the pass any other is an inherited one. */
#include "heapdump/leaks/inherited.h"

#include "base/os/os.h"
#include "base/os/tasks.h"
#include "base/own_array.h"
#include "base/side_stack.h"
#include "heapdump/heap_observer.h"
#include "heapdump/leaks/marks.h"
#include "heapdump/leaks/mode.h"
#include "heapdump/scan/bit_set.h"
#include "malloc/control.h"

#include <stdlib.h>
#include <sys/single_threaded.h>

/* The unsampled blocks of one word of the survey's indices. */
struct row {
    uintptr_t start, end; /* from the word's first block to the end of the last one that is noted */
    size_t block_bytes;
    uint64_t blocks; /* a bit for each */
};

static bool is_started;
static _Thread_local bool forks_from_threads;
static struct own_array rows; /* of struct row, in address order */
static bool are_rows_known;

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

static int compare_with_row(const void *address, const void *element)
{
    const struct row *row = element;
    return (uintptr_t)address < row->start ? -1 : (uintptr_t)address >= row->end;
}

static bool was_noted(uintptr_t address)
{
    const struct row *row = bsearch((const void *)address, rows.data, rows.bytes / sizeof *row,
                                    sizeof *row, compare_with_row);
    return row && bit_set_has(&row->blocks, (address - row->start) / row->block_bytes);
}

bool leak_is_inherited(const struct survey_block *block)
{
    unsigned marks = fork_marks();
    if (!marks)
        return false;
    if (!block->sampled)
        return !are_rows_known || was_noted(block->start);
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

void leak_inherited_before_fork(void)
{
    /* Checks may yet be started in the child; until they are, a guess on the safe side will do. */
    bool has_company = !__libc_single_threaded;
    if (has_company && is_started)
        side_stack_run(look_for_threads, &has_company);
    forks_from_threads = has_company;
}

struct pass {
    struct row row;
    size_t word;
};

static void end_row(struct row *row)
{
    if (row->blocks)
        are_rows_known &= own_array_append(&rows, row, sizeof *row);
}

static void note_block(const struct survey_block *block, void *context)
{
    struct pass *pass = context;
    if (block->sampled)
        return;
    size_t word = block->index / BIT_SET_WORD_BITS, bit = block->index % BIT_SET_WORD_BITS;
    if (word != pass->word) {
        end_row(&pass->row);
        *pass = (struct pass){
            {.start = block->start - bit * block->size, .block_bytes = block->size}, word};
    }
    bit_set_add(&pass->row.blocks, bit);
    pass->row.end = block->start + block->size;
}

static void note_rows(void *unused)
{
    (void)unused;
    are_rows_known = survey_begin();
    if (are_rows_known) {
        struct pass pass = {.word = SIZE_MAX};
        survey_each_block(note_block, &pass);
        end_row(&pass.row);
        survey_end();
    }
}

/* The child may have threads by now. What they allocate meanwhile only passes for inherited.
 * It waits for the allocator off the side stack, where a scan could not stop it by a signal. */
static void freeze_and_note_rows(void)
{
    malloc_freeze();
    side_stack_try(note_rows, NULL);
    malloc_thaw();
}

void leak_inherited_after_fork_in_child(void)
{
    if (!forks_from_threads)
        return;
    if (fork_marks() < MARK_LAST_FORK)
        heap_observer_process_marks += MARK_FORK_STEP;
    are_rows_known = false;
    own_array_free(&rows);
    if (is_started && !leak_check_is_exact() && !malloc_is_interrupted())
        heap_observer_call_before_unsampled(freeze_and_note_rows);
}
