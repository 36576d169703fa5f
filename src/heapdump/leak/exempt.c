#include "heapdump/leak/exempt.h"

#include "base/os/os.h"
#include "base/os/tasks.h"
#include "base/side_stack.h"
#include "heapdump/leak/check.h"
#include "heapdump/tracker.h"
#include "malloc/control.h"

#include <sys/single_threaded.h>

/* A tag's marks: one bit for "ignored", and above it how many forks of a threaded process lie
 * between the first process and the block's. */
enum {
    MARK_IGNORED = 1,
    MARK_FORK_STEP = 2,
    MARK_LAST_FORK = (1 << TAG_MARK_BITS) - MARK_FORK_STEP,
};

static bool is_started;
static atomic_bool tags_scopes; /* only spares later scopes the tracker's lock */
/* Addresses. Freezing the allocator is their lock, which every scan and fork holds anyway. */
static struct own_array untagged_objects;
static _Thread_local unsigned scope_depth;
static _Thread_local bool forks_from_threads;

void leak_exempt_start(void)
{
    is_started = true;
}

bool leak_is_exempt(const struct survey_block *block)
{
    unsigned forks = atomic_load_explicit(&tracker_process_marks, memory_order_relaxed);
    if (!block->sampled)
        return forks || leak_check_is_exact();
    uint32_t marks = tag_unpack(block->tag).marks;
    return marks != forks || forks == MARK_LAST_FORK;
}

/* The linker's bounds of the LEAK_ROOT variables. */
extern HIDDEN char __start_hprof_leak_roots[] __attribute__((weak));
extern HIDDEN char __stop_hprof_leak_roots[] __attribute__((weak));

void leak_exempt_add_roots(struct walker *walker)
{
    struct own_array variables = {.data = __start_hprof_leak_roots,
                                  .bytes = __stop_hprof_leak_roots - __start_hprof_leak_roots};
    walker_add_own(walker, &variables);
    walker_add_own(walker, &untagged_objects);
}

/* Objects */

static block_tag ignored_bit(void)
{
    return tag_pack((struct tag_fields){.marks = MARK_IGNORED});
}

struct heap_search {
    uintptr_t address;
    bool is_found;
};

static void look_in_mapping(uintptr_t start, uintptr_t end, void *context)
{
    struct heap_search *search = context;
    search->is_found |= search->address >= start && search->address < end;
}

/* Unlike malloc_owns, this knows the inside of a large block. */
static bool lies_in_heap(const void *address)
{
    struct heap_search search = {.address = (uintptr_t)address};
    survey_each_mapping(look_in_mapping, &search);
    return search.is_found;
}

bool leak_ignore_object(const void *address)
{
    block_tag old = 0;
    if (!is_started)
        return false;
    if (malloc_change_tag(address, ignored_bit(), 0, &old))
        return true;
    if (leak_check_is_exact())
        return false;
    malloc_freeze();
    bool is_noted =
        lies_in_heap(address) && own_array_append(&untagged_objects, &address, sizeof address);
    malloc_thaw();
    return is_noted;
}

static bool forget_untagged(const void *address)
{
    const void **objects = (const void **)untagged_objects.data;
    size_t count = untagged_objects.bytes / sizeof *objects;
    for (size_t i = count; i-- > 0;) {
        if (objects[i] == address) {
            objects[i] = objects[count - 1];
            untagged_objects.bytes -= sizeof *objects;
            return true;
        }
    }
    return false;
}

bool leak_unignore_object(const void *address)
{
    block_tag old = 0;
    if (!is_started)
        return false;
    if (malloc_change_tag(address, 0, ignored_bit(), &old))
        return (old & ignored_bit()) != 0;
    malloc_freeze();
    bool was_ignored = forget_untagged(address);
    malloc_thaw();
    return was_ignored;
}

/* Scopes */

void leak_ignore_begin(void)
{
    if (scope_depth++ == 0) {
        if (!tags_scopes) {
            tracker_tag_marked_blocks();
            tags_scopes = true;
        }
        /* The tracker samples every block of a thread that has marks. */
        tracker_thread_marks = MARK_IGNORED;
        malloc_redraw_sample_point();
    }
}

void leak_ignore_end(void)
{
    if (scope_depth && --scope_depth == 0) {
        tracker_thread_marks = 0;
        malloc_redraw_sample_point();
    }
}

/* Forks */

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

void leak_exempt_after_fork_in_child(void)
{
    if (forks_from_threads && tracker_process_marks < MARK_LAST_FORK)
        tracker_process_marks += MARK_FORK_STEP;
}

bool leak_exempt_has_inherited_blocks(void)
{
    return tracker_process_marks != 0;
}
