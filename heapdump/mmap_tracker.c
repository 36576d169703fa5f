#include "heapdump/mmap_tracker.h"

#include "base/lock.h"
#include "base/message.h"
#include "base/numbers.h"
#include "base/os/os.h"
#include "base/os/residency.h"
#include "base/own_memory.h"
#include "base/settings.h"
#include "base/side_stack.h"
#include "heapdump/activity.h"
#include "heapdump/scan/memory_map.h"
#include "heapdump/stack_counters.h"
#include "sampler/stack/capture.h"

#include <string.h>

struct tracked_mapping {
    uintptr_t start, end;
    uint64_t serial;
    int64_t born_ns;
    stack_id stack;
    uint16_t generation;
    bool is_first_part;
};

static struct {
    struct lock lock; /* held only with every signal blocked */
    /* Disjoint, from the highest address down: the order in which the kernel hands them out. */
    struct tracked_mapping *list;
    size_t count;
    _Atomic uint64_t last_serial;
} mappings;

bool mmap_tracker_is_on(void)
{
    return (settings.heap_mmap || settings.heap_only_mmap || settings.heap_mmap_log) &&
           activity_is_on();
}

uint64_t mmap_tracker_ticket(void)
{
    return atomic_load_explicit(&mappings.last_serial, memory_order_relaxed);
}

static size_t first_starting_below(uintptr_t address)
{
    size_t low = 0, high = mappings.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (mappings.list[middle].start < address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static struct sample_weight weight_of(const struct tracked_mapping *mapping)
{
    return (struct sample_weight){.objects = mapping->is_first_part ? WEIGHT_ONE : 0,
                                  .bytes = (mapping->end - mapping->start) * WEIGHT_ONE};
}

static void uncount(const struct tracked_mapping *mapping)
{
    stack_counters_remove(mapping->stack, weight_of(mapping), mapping->generation);
}

static void insert(struct tracked_mapping mapping)
{
    static bool warned;
    if (!mappings.list)
        mappings.list = own_memory_map(MMAP_TRACKER_MAX_MAPPINGS * sizeof *mappings.list);
    if (!mappings.list || mappings.count == MMAP_TRACKER_MAX_MAPPINGS) {
        if (!warned)
            message_print("no room to follow more mappings; the rest do not count as in use");
        warned = true;
        uncount(&mapping);
        return;
    }
    size_t index = first_starting_below(mapping.start);
    memmove(&mappings.list[index + 1], &mappings.list[index],
            (mappings.count++ - index) * sizeof mapping);
    mappings.list[index] = mapping;
}

static void cut(size_t index, uintptr_t start, uintptr_t end)
{
    struct tracked_mapping below = mappings.list[index], inside = below, above = below;
    memmove(&mappings.list[index], &mappings.list[index + 1],
            (--mappings.count - index) * sizeof below);
    below.end = inside.start = size_max(start, inside.start);
    above.start = inside.end = size_min(end, inside.end);
    inside.is_first_part &= below.start == below.end;
    above.is_first_part = false;
    uncount(&inside);
    if (above.start < above.end)
        insert(above);
    if (below.start < below.end)
        insert(below);
}

static void remove_span(struct address_span span, uint64_t ticket)
{
    for (uintptr_t end = span.start + span.bytes; end > span.start;) {
        size_t index = first_starting_below(end);
        if (index == mappings.count || mappings.list[index].end <= span.start)
            return;
        uintptr_t next_end = mappings.list[index].start;
        if (mappings.list[index].serial <= ticket)
            cut(index, span.start, end);
        end = next_end;
    }
}

static void add_span(struct address_span span, stack_id stack)
{
    /* A fixed mapping replaces whatever was there. */
    remove_span(span, UINT64_MAX);
    struct tracked_mapping mapping = {.start = span.start,
                                      .end = span.start + span.bytes,
                                      .serial = ++mappings.last_serial,
                                      .born_ns = os_clock_ns(CLOCK_MONOTONIC),
                                      .stack = stack,
                                      .is_first_part = true};
    mapping.generation = stack_counters_add(stack, weight_of(&mapping));
    insert(mapping);
}

static void log_change(const struct mapping_change *change)
{
    if (change->removed.bytes)
        message_print("%s removed %zu bytes at %p", change->call, change->removed.bytes,
                      (void *)change->removed.start);
    if (change->added.bytes)
        message_print("%s added %zu bytes at %p", change->call, change->added.bytes,
                      (void *)change->added.start);
}

struct errand {
    const struct mapping_change *change;
    stack_id stack;
};

static void note_on_side_stack(void *context)
{
    const struct errand *errand = context;
    if (settings.heap_mmap_log)
        log_change(errand->change);
    if (!settings.heap_mmap && !settings.heap_only_mmap)
        return;
    lock_acquire(&mappings.lock);
    remove_span(errand->change->removed, errand->change->ticket);
    if (errand->change->added.bytes)
        add_span(errand->change->added, errand->stack);
    lock_release(&mappings.lock);
}

void mmap_tracker_note(const struct mapping_change *change, const struct call_site *site)
{
    struct errand errand = {change, change->added.bytes ? stack_capture(site) : STACK_UNSAMPLED_ID};
    uint64_t earlier = stack_counters_read_totals().live;
    side_stack_run(note_on_side_stack, &errand);
    activity_note_change((int64_t)(stack_counters_read_totals().live - earlier));
}

static void add_resident(uintptr_t start, uintptr_t end, void *bytes)
{
    *(size_t *)bytes += residency_by_page_table(start, end - start);
}

void mmap_tracker_add_to_rows(struct live_rows *rows)
{
    if (!settings.heap_mmap && !settings.heap_only_mmap)
        return;
    struct memory_map map;
    bool is_known = memory_map_read(&map, MEMORY_MAP_DETAILED) == 0;
    int64_t now_ns = os_clock_ns(CLOCK_MONOTONIC);
    lock_acquire(&mappings.lock);
    for (size_t i = 0; i < mappings.count; i++) {
        const struct tracked_mapping *mapping = &mappings.list[i];
        size_t bytes = mapping->end - mapping->start, resident_bytes = is_known ? 0 : bytes;
        if (mapping->generation != stack_counters_generation())
            continue;
        if (is_known)
            memory_map_each_used(&map, mapping->start, mapping->end, add_resident, &resident_bytes);
        struct sample_weight weight = {weight_of(mapping).objects, resident_bytes * WEIGHT_ONE};
        live_rows_add_mapping(rows, mapping->stack, weight, bytes - resident_bytes,
                              now_ns - mapping->born_ns);
    }
    lock_release(&mappings.lock);
    memory_map_free(&map);
}

void mmap_tracker_after_fork_in_child(void)
{
    /* A list that was being edited cannot be trusted; its mappings stay in use. */
    if (!lock_try(&mappings.lock))
        mappings.count = 0;
    lock_release(&mappings.lock);
}
