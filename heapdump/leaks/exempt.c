#include "heapdump/leaks/exempt.h"

#include "heapdump/heap_observer.h"
#include "heapdump/leaks/inherited.h"
#include "heapdump/leaks/mode.h"
#include "malloc/control.h"

enum { MARK_IGNORED = 1 };

static bool is_started;
static atomic_bool tags_scopes; /* only spares later scopes the observer's lock */
/* Addresses. Freezing the allocator is their lock, which every scan and fork holds anyway. */
static struct own_array untagged_objects;
static _Thread_local unsigned scope_depth;

void leak_exempt_start(void)
{
    is_started = true;
}

bool leak_is_exempt(const struct survey_block *block)
{
    if (!block->sampled)
        return leak_check_is_exact() || leak_is_inherited(block);
    uint32_t marks = tag_marks(block->tag);
    return marks & MARK_IGNORED || leak_is_inherited(block);
}

void leak_exempt_add_roots(struct walker *walker)
{
    struct address_range kept = roots_kept_by_library();
    walker_add_own(walker, (const void *)kept.start, kept.end - kept.start);
    walker_add_own(walker, untagged_objects.data, untagged_objects.bytes);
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
            heap_observer_prepare_check(CHECKING_MARKS, NULL);
            tags_scopes = true;
        }
        /* The heap observer samples every block of a thread that has marks. */
        heap_observer_thread_marks = MARK_IGNORED;
        malloc_redraw_sample_point();
    }
}

void leak_ignore_end(void)
{
    if (scope_depth && --scope_depth == 0) {
        heap_observer_thread_marks = 0;
        malloc_redraw_sample_point();
    }
}
