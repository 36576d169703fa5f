#include "heapdump/resident.h"

#include "base/compiler.h"
#include "base/numbers.h"
#include "base/os/os.h"
#include "base/os/residency.h"
#include "base/own_memory.h"
#include "heapdump/scan/memory_map.h"
#include "malloc/control.h"

#include <sys/auxv.h>

static void add_resident(uintptr_t start, uintptr_t end, void *bytes)
{
    *(size_t *)bytes += residency_of_range(start, end - start);
}

static size_t surplus(size_t whole, size_t part)
{
    return whole - size_min(whole, part);
}

bool resident_measure(struct resident_split *split)
{
    size_t process_bytes = residency_of_process();
    if (!process_bytes)
        return false;
    size_t own_bytes = 0;
    own_memory_each(add_resident, &own_bytes);
    /* Pages that were only ever read look resident one by one, but are not in the total. */
    size_t heap_bytes = size_min(malloc_resident_bytes(), process_bytes);
    struct malloc_stats stats = malloc_read_stats();
    /* Live blocks that were never touched must not hide memory that is known to be free. */
    size_t known_free_bytes = size_min(stats.retained_bytes + stats.cached_bytes, heap_bytes);
    split->free_bytes = size_max(surplus(heap_bytes, stats.live_bytes), known_free_bytes);
    split->live_bytes = heap_bytes - split->free_bytes;
    split->other_bytes = surplus(process_bytes, heap_bytes + own_bytes);
    return true;
}

static void forget_if_own(uintptr_t start, uintptr_t end, void *context)
{
    struct address_range *range = context;
    if (range->start >= start && range->start < end)
        range->end = range->start;
}

/* A stack is anonymous memory just above a guard page. libc's list of threads is no use here: they
 * are running, and may unmap it as it is read. */
static void add_guarded_mappings(const struct memory_map *map, size_t *bytes)
{
    enum { MAX_GUARD_BYTES = 64 * 1024 };
    for (const struct mapping *guard = memory_map_begin(map); guard + 1 < memory_map_end(map);
         guard++) {
        struct address_range range = {guard[1].start, guard[1].end};
        if (guard->is_readable || guard->end - guard->start > MAX_GUARD_BYTES ||
            guard->end != range.start || guard[1].kind != MAPPING_ANONYMOUS)
            continue;
        own_memory_each(forget_if_own, &range);
        if (malloc_has_mapped(range.start))
            continue;
        add_resident(range.start, range.end, bytes);
    }
}

static size_t stack_bytes(void)
{
    size_t bytes = 0;
    struct memory_map map;
    if (memory_map_read(&map, MEMORY_MAP_BRIEF) == 0) {
        /* The kernel puts these bytes on the main thread's stack. */
        const struct mapping *first = memory_map_from(&map, getauxval(AT_RANDOM));
        if (first != memory_map_end(&map))
            add_resident(first->start, first->end, &bytes);
        add_guarded_mappings(&map, &bytes);
    }
    memory_map_free(&map);
    return bytes;
}

bool resident_measure_parts(const struct occupancy *heap, size_t parts[PART_COUNT])
{
    parts[PART_LIVE] = heap->live_bytes;
    parts[PART_SLACK] = heap->slack_bytes;
    parts[PART_TRIMMABLE] = heap->trimmable_bytes;
    parts[PART_PINNED] = heap->pinned_bytes;
    parts[PART_STACKS] = stack_bytes();
    parts[PART_TABLES] = heap->note_bytes;
    own_memory_each(add_resident, &parts[PART_TABLES]);
    size_t left = residency_of_process_and_files(&parts[PART_FILES]);
    if (!left)
        return false;
    /* Pages that were only ever read look resident one by one, but are not in the total. They lie
     * mostly in live blocks, so those come last. */
    static const enum resident_part order[] = {
        PART_FILES, PART_TABLES, PART_STACKS, PART_TRIMMABLE, PART_PINNED, PART_SLACK, PART_LIVE};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        parts[order[i]] = size_min(parts[order[i]], left);
        left -= parts[order[i]];
    }
    parts[PART_MAPPINGS] = left;
    return true;
}

struct resident_split resident_split_of(const size_t parts[PART_COUNT])
{
    return (struct resident_split){
        .live_bytes = parts[PART_LIVE] + parts[PART_SLACK],
        .free_bytes = parts[PART_TRIMMABLE] + parts[PART_PINNED],
        .other_bytes = parts[PART_STACKS] + parts[PART_MAPPINGS] + parts[PART_FILES],
    };
}
