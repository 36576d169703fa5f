#include "malloc/pages/page_heap.h"

#include "base/os/memory.h"
#include "base/os/os.h"
#include "malloc/check.h"
#include "malloc/locks.h"
#include "malloc/pages/huge_pages.h"
#include "malloc/pages/mapped_block.h"
#include "malloc/pages/page_map.h"
#include "malloc/pages/purge.h"
#include "malloc/pages/retention.h"
#include "malloc/pages/traffic.h"
#include "malloc/records.h"

#define BIG_BLOCK_BYTES (1 * MIB)

enum { MAX_CLASHES = 16, UNITS_PER_GAP_UNIT = 8 };

static struct {
    _Alignas(CACHE_LINE_BYTES) struct lock lock;
    size_t taken_bytes;  /* from regions */
    size_t spared_bytes; /* free ones that the last decay left in partly used chunks */
    atomic_bool is_tended;
} state;

struct run {
    struct region *region;
    size_t first;
};

static size_t units_for(size_t bytes)
{
    return size_max(1, align_up(bytes, UNIT_BYTES) / UNIT_BYTES);
}

struct run_shape {
    size_t units, alignment_units;
};

/* Resident units must fit exactly, or a freed aligned block would not serve the next. Elsewhere, a
 * search for a padded run is quicker. Regions themselves are aligned only to a chunk. */
static size_t find_unit(struct region *region, struct run_shape shape, bool is_resident)
{
    if (is_resident && shape.alignment_units <= CHUNK_UNITS)
        return run_set_find_aligned(&region->dirty, shape.units, shape.alignment_units);
    return run_set_find(is_resident ? &region->dirty : &region->free,
                        shape.units + shape.alignment_units - 1);
}

/* The lowest fit, in the regions of the uses from `first` to `last`. It has yet to be aligned. */
static struct run find_run(struct run_shape shape, enum region_use first, enum region_use last,
                           bool is_resident)
{
    for (size_t index = 0; index < region_count(); index++) {
        struct region *region = region_at(index);
        if (region->use < first || region->use > last)
            continue;
        size_t unit = find_unit(region, shape, is_resident);
        if (unit < REGION_UNITS)
            return (struct run){region, unit};
    }
    return (struct run){0};
}

/* Resident units cost nothing more. But a block that is barely used would keep them from the pages
 * that had them, which would then take new ones, time after time. */
static struct run find_resident_run(struct run_shape shape, enum region_use use)
{
    if (use < FOR_BLOCKS)
        return find_run(shape, FOR_SMALL_PAGES, FOR_BIG_BLOCKS, true);
    struct run run = find_run(shape, FOR_BLOCKS, FOR_BIG_BLOCKS, true);
    if (run.region)
        return run;
    run = find_run(shape, FOR_SMALL_PAGES, FOR_BIG_PAGES, true);
    huge_pages_note_live(page_heap_taken_bytes());
    return run.region && huge_pages_vouch_for(use, shape.units * UNIT_BYTES) ? run
                                                                             : (struct run){0};
}

static enum region_outcome map_run(struct run run, size_t units, bool leaves_gap)
{
    struct region *region = run.region;
    if (run_set_has_all(&region->dirty, run.first, units))
        return REGION_MAPPED;
    size_t end = run.first + units, chunks = region_unmapped_chunks(region, run.first, units);
    huge_pages_note_live(page_heap_taken_bytes());
    enum region_outcome outcome =
        region_map(region, run.first, units,
                   chunks && !leaves_gap ? huge_pages_grant(region->use, chunks) : 0);
    if (outcome != REGION_MAPPED || leaves_gap)
        return outcome;
    size_t small = end, fresh = run_set_previous(&region->dirty, run.first, end, true);
    while (small > fresh && !region->is_huge[(small - 1) / CHUNK_UNITS])
        small = size_max(fresh, align_down(small - 1, CHUNK_UNITS));
    if (small < end)
        huge_pages_note_small(region->use, region_address(region, small),
                              (end - small) * UNIT_BYTES);
    return REGION_MAPPED;
}

/* Free, mapped and aligned units; no region when out of memory. */
static struct run prepare_run(size_t units, size_t alignment, enum region_use use)
{
    /* A huge page would make the units up to the next aligned block resident too. */
    bool leaves_gap = align_up(units, units_for(alignment)) - units > units / UNITS_PER_GAP_UNIT;
    for (unsigned clashes = 0; clashes < MAX_CLASHES; clashes++) {
        struct run_shape shape = {units, units_for(alignment)};
        struct run run = find_resident_run(shape, use);
        run = run.region ? run : find_run(shape, use, use, false);
        if (!run.region && !(run.region = region_add(use, clashes)))
            break;
        run.first =
            region_unit(run.region, align_up(region_address(run.region, run.first), alignment));
        enum region_outcome outcome = map_run(run, units, leaves_gap);
        if (outcome == REGION_MAPPED)
            return run;
        if (outcome == REGION_NO_MEMORY)
            break;
    }
    return (struct run){0};
}

/* Returns how many of the units were not resident. */
static size_t claim(struct run run, size_t units)
{
    CHECK(run_set_has_all(&run.region->free, run.first, units));
    run_set_remove(&run.region->free, run.first, units);
    state.taken_bytes += units * UNIT_BYTES;
    size_t fresh_units = units - run_set_remove(&run.region->dirty, run.first, units);
    traffic_count(&traffic.committed, fresh_units * UNIT_BYTES);
    return fresh_units;
}

static void unclaim(struct region *region, size_t first, size_t units)
{
    run_set_add(&region->free, first, units);
    run_set_add(&region->dirty, first, units);
    state.taken_bytes -= units * UNIT_BYTES;
}

static struct span *take_from_region(size_t units, size_t alignment, enum region_use use,
                                     size_t *fresh_bytes)
{
    struct run run = prepare_run(units, alignment, use);
    struct span *span = run.region ? records_take_span() : NULL;
    if (!span)
        return NULL;
    span->start = region_address(run.region, run.first);
    span->bytes = units * UNIT_BYTES;
    span->region = run.region->index;
    span->kind = SPAN_SPARE;
    size_t dirty_end = run_set_previous(&run.region->dirty, run.first, run.first + units, true);
    span->large.dirty_bytes = (dirty_end - run.first) * UNIT_BYTES;
    *fresh_bytes += claim(run, units) * UNIT_BYTES;
    return span;
}

static void purge_and_note(size_t retained_bytes)
{
    size_t before = purge_retained_bytes();
    purge_down_to(retained_bytes, 0, &state.lock);
    size_t after = purge_retained_bytes();
    retention_note_purge(before - size_min(before, after), after - size_min(after, retained_bytes));
}

static void offer_and_note(void)
{
    int64_t start_ns = os_clock_ns(CLOCK_MONOTONIC);
    purge_offer_chunks();
    retention_note_offer(purge_retained_bytes(), os_clock_ns(CLOCK_MONOTONIC) - start_ns);
}

static void keep_to_budget(void)
{
    bool is_tended = atomic_load_explicit(&state.is_tended, memory_order_relaxed);
    size_t budget_bytes = retention_budget_bytes(page_heap_taken_bytes(), is_tended);
    /* Going well below the budget makes purges few and big. */
    if (purge_retained_bytes() > budget_bytes)
        purge_and_note(budget_bytes - budget_bytes / 4);
    /* With no thread to tend it, the program may now block in a call that hprof does not see. */
    if (!is_tended && retention_wants_offer(purge_retained_bytes(), page_heap_taken_bytes()))
        offer_and_note();
}

/* Fresh memory was needed although some is retained, so that may be of the wrong shape. */
static void note_use(size_t fresh_bytes)
{
    size_t retained_bytes = purge_retained_bytes();
    retention_note_use(fresh_bytes, retained_bytes);
    state.spared_bytes = size_min(state.spared_bytes, retained_bytes);
    if (!fresh_bytes)
        return;
    size_t ceiling_bytes = retention_ceiling_bytes(page_heap_taken_bytes());
    if (retained_bytes > ceiling_bytes)
        purge_and_note(ceiling_bytes - size_min(ceiling_bytes, CHUNK_BYTES));
}

struct span *page_heap_take_pages(size_t units, size_t count, bool is_dense)
{
    struct span *spans = NULL, **end = &spans;
    enum region_use use = is_dense ? FOR_SMALL_PAGES : FOR_BIG_PAGES;
    size_t fresh_bytes = 0;
    locks_acquire(&state.lock);
    while (count-- && (*end = take_from_region(units, UNIT_BYTES, use, &fresh_bytes)))
        end = &(*end)->next;
    *end = NULL;
    note_use(fresh_bytes);
    locks_release(&state.lock);
    return spans;
}

size_t page_heap_block_bytes(size_t bytes)
{
    return bytes > REGION_MAX_BLOCK_BYTES ? align_up(bytes, CHUNK_BYTES)
                                          : units_for(bytes) * UNIT_BYTES;
}

/* Buffers that grow side by side would each leave a trail of holes that none of them fits. */
static bool needs_own_mapping(size_t bytes, size_t alignment, enum block_use use)
{
    return size_max(bytes, alignment) > REGION_MAX_BLOCK_BYTES ||
           (use == USE_GROWING &&
            !find_run((struct run_shape){units_for(bytes), 1}, FOR_BLOCKS, FOR_BIG_BLOCKS, true)
                 .region);
}

struct span *page_heap_take_block(size_t bytes, size_t alignment, enum block_use use)
{
    size_t fresh_bytes = 0;
    struct span *span;
    locks_acquire(&state.lock);
    if (!needs_own_mapping(bytes, alignment, use)) {
        span =
            take_from_region(units_for(bytes), alignment,
                             bytes < BIG_BLOCK_BYTES ? FOR_BLOCKS : FOR_BIG_BLOCKS, &fresh_bytes);
    } else {
        huge_pages_note_live(page_heap_taken_bytes());
        span = mapped_block_take(size_max(bytes, 1), alignment, use);
        if (span && !block_use_clears(use))
            fresh_bytes = bytes - size_min(bytes, span->large.dirty_bytes);
    }
    note_use(fresh_bytes);
    locks_release(&state.lock);
    return span;
}

static bool resize_in_region(struct span *span, size_t units)
{
    struct region *region = region_at(span->region);
    size_t first = region_unit(region, span->start), old_units = span_units(span);
    if (units > old_units) {
        struct run next = {region, first + old_units};
        if (first + units > REGION_UNITS ||
            !run_set_has_all(&region->free, next.first, units - old_units) ||
            map_run(next, units - old_units, false) != REGION_MAPPED)
            return false;
        retention_note_use(claim(next, units - old_units) * UNIT_BYTES, purge_retained_bytes());
    } else if (units < old_units) {
        /* It may have been a page once, entered at every unit. */
        page_map_set(region_address(region, first + units), old_units - units, NULL, 0);
        unclaim(region, first + units, old_units - units);
    }
    span->bytes = units * UNIT_BYTES;
    return true;
}

void *page_heap_resize(struct span *span, size_t bytes)
{
    locks_acquire(&state.lock);
    bool resized = span->region == NO_REGION ? mapped_block_resize(span, bytes)
                                             : bytes <= REGION_MAX_BLOCK_BYTES &&
                                                   resize_in_region(span, units_for(bytes));
    void *block = resized ? (void *)span->first_block : NULL;
    keep_to_budget();
    locks_release(&state.lock);
    return block;
}

static void give_to_region(struct span *span)
{
    for (uintptr_t unit = span->start;
         unit < span->start + span->bytes && page_map_known_span(unit); unit += UNIT_BYTES)
        page_map_set(unit, 1, NULL, 0);
    struct region *region = region_at(span->region);
    unclaim(region, region_unit(region, span->start), span_units(span));
    records_give_span(span);
}

void page_heap_give(struct span *spans)
{
    locks_acquire(&state.lock);
    while (spans) {
        struct span *span = spans;
        spans = span->next;
        CHECK(span->kind == SPAN_SPARE);
        retention_note_free(span->bytes, page_heap_taken_bytes());
        give_to_region(span);
    }
    keep_to_budget();
    locks_release(&state.lock);
}

void page_heap_give_block(struct span *span)
{
    locks_acquire(&state.lock);
    retention_note_free(span->bytes, page_heap_taken_bytes());
    if (span->region == NO_REGION)
        mapped_block_give(span);
    else
        give_to_region(span);
    keep_to_budget();
    locks_release(&state.lock);
}

bool page_heap_purge_within(const struct span *span, uintptr_t start, size_t bytes)
{
    struct region *region = region_at(span->region);
    locks_acquire(&state.lock);
    region_end_huge_page(region, region_unit(region, start) / CHUNK_UNITS);
    region_end_huge_page(region, region_unit(region, start + bytes - 1) / CHUNK_UNITS);
    region->purges++;
    locks_release(&state.lock);
    bool purged = os_purge(start, bytes);
    region->purges--;
    return purged;
}

void page_heap_decay(void)
{
    locks_acquire(&state.lock);
    size_t retained_bytes = purge_retained_bytes();
    size_t kept_bytes = retention_decay(retained_bytes);
    if (kept_bytes < retained_bytes) {
        purge_down_to(kept_bytes, retention_spared_bytes(page_heap_taken_bytes()), &state.lock);
        state.spared_bytes = size_max(purge_retained_bytes(), kept_bytes) - kept_bytes;
    }
    locks_release(&state.lock);
}

READS_UNLOCKED size_t page_heap_decayable_bytes(void)
{
    size_t bytes = purge_retained_bytes();
    return bytes - size_min(bytes, size_min(state.spared_bytes,
                                            retention_spared_bytes(page_heap_taken_bytes())));
}

void page_heap_release(void)
{
    locks_acquire(&state.lock);
    purge_down_to(0, 0, &state.lock);
    locks_release(&state.lock);
}

READS_UNLOCKED size_t page_heap_released_bytes(void)
{
    return traffic.released.bytes;
}

void page_heap_set_retention(enum malloc_retention retention)
{
    locks_acquire(&state.lock);
    retention_set_mode(retention);
    keep_to_budget();
    locks_release(&state.lock);
}

void page_heap_set_tended(bool is_tended)
{
    atomic_store_explicit(&state.is_tended, is_tended, memory_order_relaxed);
}

void page_heap_restore_huge_pages(int64_t now_ns)
{
    locks_acquire(&state.lock);
    huge_pages_restore(now_ns);
    locks_release(&state.lock);
}

READS_UNLOCKED enum unit_state page_heap_unit_state(uintptr_t address)
{
    for (size_t index = 0; index < region_count(); index++) {
        const struct region *region = region_at(index);
        size_t unit = region_unit(region, address);
        if (region_has_mapped(region, unit))
            return run_set_has_all(&region->free, unit, 1) ? UNIT_FREE : UNIT_TAKEN;
    }
    return UNIT_FOREIGN;
}

READS_UNLOCKED size_t page_heap_taken_bytes(void)
{
    return state.taken_bytes + mapped_block_totals().bytes;
}

READS_UNLOCKED void page_heap_each_mapping(address_range_visitor *visit, void *context)
{
    for (size_t index = 0; index < region_count(); index++)
        region_each_mapping(region_at(index), 0, REGION_UNITS, visit, context);
    mapped_block_each_mapping(visit, context);
}

struct lock *page_heap_lock(void)
{
    return &state.lock;
}
