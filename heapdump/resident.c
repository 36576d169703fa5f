#include "heapdump/resident.h"

#include "base/numbers.h"
#include "base/os/os.h"
#include "base/os/residency.h"
#include "base/own_memory.h"
#include "base/sort.h"
#include "heapdump/scan/libc_threads.h"
#include "heapdump/scan/memory_map.h"
#include "malloc/control.h"
#include "malloc/pages/region.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>

#define NOTABLE_BYTES (64 * MIB)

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

/* The parts. The kernel gives an exact figure for each mapping, but joins neighbouring ones. So a
 * range that has only some of a mapping is asked about page by page. That alone would not do: pages
 * that were only ever read look resident, but are not in the kernel's figures. */

struct known_range {
    uintptr_t start, end;
    enum resident_part part; /* PART_LIVE for all of the heap */
};

struct known_ranges {
    struct own_array all;
    bool is_out_of_memory;
};

static void add_range(struct known_ranges *ranges, uintptr_t start, uintptr_t end,
                      enum resident_part part)
{
    const struct known_range range = {align_down(start, os_page_bytes()),
                                      align_up(end, os_page_bytes()), part};
    ranges->is_out_of_memory |=
        start < end && !own_array_append(&ranges->all, &range, sizeof range);
}

static void add_table(uintptr_t start, uintptr_t end, void *ranges)
{
    add_range(ranges, start, end, PART_TABLES);
}

static void add_thread(const struct libc_thread *thread, void *ranges)
{
    add_range(ranges, thread->stack, thread->stack_end, PART_STACKS);
}

/* A guess: anonymous memory just above a guard page. */
static void add_guarded_mappings(struct known_ranges *ranges, const struct memory_map *map)
{
    enum { MAX_GUARD_BYTES = 64 * 1024 };
    for (const struct mapping *guard = memory_map_begin(map); guard + 1 < memory_map_end(map);
         guard++) {
        if (!guard->is_readable && guard->end - guard->start <= MAX_GUARD_BYTES &&
            guard->end == guard[1].start && guard[1].kind == MAPPING_ANONYMOUS)
            add_range(ranges, guard[1].start, guard[1].end, PART_STACKS);
    }
}

/* A stack may be added twice. */
static void add_stacks(struct known_ranges *ranges, const struct memory_map *map)
{
    enum { MAX_TRIES = 4 };
    /* The kernel puts these bytes on the main thread's stack. */
    const struct mapping *first = memory_map_from(map, getauxval(AT_RANDOM));
    if (first != memory_map_end(map))
        add_range(ranges, first->start, first->end, PART_STACKS);
    for (int tries = 0; tries < MAX_TRIES; tries++) {
        if (libc_threads_each_running(add_thread, ranges))
            return;
    }
    add_guarded_mappings(ranges, map);
}

/* Of two that overlap, the earlier counts. So a stack in a block or in a table comes last. */
static int compare_ranges(const void *first, const void *second)
{
    const struct known_range *a = first, *b = second;
    return COMPARE(a->start, b->start) ?: COMPARE(a->part == PART_STACKS, b->part == PART_STACKS);
}

static void share_out(const struct memory_map *map, const struct known_range *range,
                      const struct known_range *ranges_end, size_t parts[PART_COUNT])
{
    for (const struct mapping *at = memory_map_begin(map); at < memory_map_end(map); at++) {
        size_t left_bytes = size_min(at->anonymous_bytes, at->resident_bytes);
        parts[PART_FILES] += at->resident_bytes - left_bytes;
        for (uintptr_t done = at->start; range < ranges_end && range->start < at->end; range++) {
            uintptr_t start = size_max(range->start, done), end = size_min(range->end, at->end);
            if (start < end && left_bytes) {
                size_t bytes = start == at->start && end == at->end
                                   ? left_bytes
                                   : size_min(left_bytes, residency_of_range(start, end - start));
                parts[range->part] += bytes;
                left_bytes -= bytes;
                done = end;
            }
            if (range->end > at->end)
                break;
        }
        parts[PART_MAPPINGS] += left_bytes;
    }
}

static bool measure_mappings(const struct occupancy *heap, const struct memory_map *map,
                             size_t parts[PART_COUNT])
{
    struct known_ranges ranges = {0};
    const struct address_range *mappings = (const struct address_range *)heap->mappings.data;
    for (size_t i = 0; i < heap->mappings.bytes / sizeof *mappings; i++)
        add_range(&ranges, mappings[i].start, mappings[i].end, PART_LIVE);
    own_memory_each(add_table, &ranges);
    add_stacks(&ranges, map);
    struct known_range *all = (struct known_range *)ranges.all.data;
    size_t count = ranges.all.bytes / sizeof *all;
    sort_in_place(all, count, sizeof *all, compare_ranges);
    share_out(map, all, all + count, parts);
    own_array_free(&ranges.all);
    return !ranges.is_out_of_memory;
}

static void take_from_live(size_t parts[PART_COUNT], enum resident_part part, size_t bytes)
{
    bytes = size_min(bytes, parts[PART_LIVE]);
    parts[part] += bytes;
    parts[PART_LIVE] -= bytes;
}

bool resident_measure_parts(const struct occupancy *heap, size_t parts[PART_COUNT])
{
    struct memory_map map;
    memset(parts, 0, PART_COUNT * sizeof *parts);
    int error = memory_map_read(&map, MEMORY_MAP_DETAILED);
    bool is_measured = (!error || error == -E2BIG) && measure_mappings(heap, &map, parts);
    memory_map_free(&map);
    /* Pages that were only ever read lie in live blocks, so those get what is left. */
    take_from_live(parts, PART_TABLES, heap->note_bytes);
    take_from_live(parts, PART_PINNED, heap->pinned_bytes);
    take_from_live(parts, PART_TRIMMABLE, heap->trimmable_bytes);
    take_from_live(parts, PART_SLACK, heap->slack_bytes);
    return is_measured && parts[PART_STACKS];
}

struct resident_split resident_split_of(const size_t parts[PART_COUNT])
{
    return (struct resident_split){
        .live_bytes = parts[PART_LIVE] + parts[PART_SLACK],
        .free_bytes = parts[PART_TRIMMABLE] + parts[PART_PINNED],
        .other_bytes = parts[PART_STACKS] + parts[PART_MAPPINGS] + parts[PART_FILES],
    };
}

static size_t shared_before_scan_bytes = SIZE_MAX;

static size_t used_shared_bytes(void)
{
    if (shared_before_scan_bytes != SIZE_MAX)
        return shared_before_scan_bytes;
    return residency_of_process() > NOTABLE_BYTES ? residency_of_shared_memory() : 0;
}

void resident_before_scan(void)
{
    shared_before_scan_bytes = used_shared_bytes();
}

void resident_after_scan(void)
{
    shared_before_scan_bytes = SIZE_MAX;
}

bool resident_peak_is_unexplained(const size_t parts[PART_COUNT], size_t peak_live_bytes)
{
    size_t heap_bytes = size_max(region_peak_mapped_bytes(), peak_live_bytes);
    size_t bytes =
        surplus(residency_peak_of_process(), 2 * heap_bytes + parts[PART_TABLES] + NOTABLE_BYTES);
    return bytes && bytes > surplus(parts[PART_FILES], used_shared_bytes());
}

bool resident_is_mostly_foreign(void)
{
    size_t own_bytes = 0,
           bytes = surplus(residency_of_anonymous() + used_shared_bytes(), NOTABLE_BYTES);
    if (!bytes)
        return false;
    bytes = surplus(bytes, 2 * malloc_read_stats().mapped_bytes);
    if (bytes)
        own_memory_each(add_resident, &own_bytes);
    return bytes > own_bytes;
}
