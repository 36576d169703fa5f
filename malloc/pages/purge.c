#include "malloc/pages/purge.h"

#include "base/os/memory.h"
#include "base/os/os.h"
#include "malloc/locks.h"
#include "malloc/pages/huge_pages.h"
#include "malloc/pages/mapped_block.h"
#include "malloc/pages/traffic.h"

READS_UNLOCKED size_t purge_retained_bytes(void)
{
    size_t units = 0;
    for (size_t index = region_count(); index--;)
        units += region_at(index)->dirty.count;
    return units * UNIT_BYTES + mapped_block_totals().spare_bytes;
}

/* The units are free and mapped. Returns how many dirty ones that dropped. They are nobody's while
 * the lock is released. */
static size_t purge_run(struct region *region, size_t first, size_t end, bool is_whole_chunks,
                        struct lock *lock)
{
    size_t units = end - first, chunk = first / CHUNK_UNITS, last_chunk = (end - 1) / CHUNK_UNITS;
    uintptr_t start = region_address(region, first);
    huge_pages_before_purge(start, units * UNIT_BYTES);
    bool unmaps = is_whole_chunks && region_forget_chunks(region, chunk, last_chunk + 1 - chunk);
    for (; !unmaps && chunk <= last_chunk; chunk++)
        region_end_huge_page(region, chunk);
    size_t held_units = is_whole_chunks ? align_up(units, CHUNK_UNITS) : units;
    run_set_remove(&region->free, first, held_units);
    size_t dirty_units = run_set_remove(&region->dirty, first, units);
    region->purges++;
    locks_release(lock);
    if (unmaps)
        os_release(start, units * UNIT_BYTES);
    bool purged = unmaps || os_purge(start, units * UNIT_BYTES);
    locks_acquire(lock);
    region->purges--;
    run_set_add(&region->free, first, held_units);
    if (purged) {
        traffic_count(&traffic.released, dirty_units * UNIT_BYTES);
        return dirty_units;
    }
    run_set_add(&region->dirty, first, units);
    return 0;
}

/* The lowest unit from which all is mapped up to `end`, but not below `first`. */
static size_t mapped_from(const struct region *region, size_t first, size_t end)
{
    size_t chunk = (end - 1) / CHUNK_UNITS;
    while (chunk * CHUNK_UNITS > first && region->mapped_units[chunk - 1] == CHUNK_UNITS)
        chunk--;
    return size_max(first, chunk * CHUNK_UNITS);
}

/* Purges free, aligned multiples of the grain, from the top down since the lowest fit is taken
 * first. Returns what is left of the excess. */
static size_t purge_region(struct region *region, size_t grain, size_t excess, struct lock *lock)
{
    size_t end = REGION_UNITS;
    while (excess && (end = run_set_previous(&region->dirty, 0, end, true))) {
        size_t run_first = mapped_from(region, run_set_previous(&region->free, 0, end, false), end);
        size_t top =
            align_down(run_set_next(&region->free, end, align_up(end, grain), false), grain);
        size_t bottom =
            size_max(align_up(run_first, grain), align_down(top - size_min(top, excess), grain));
        if (bottom >= top) {
            end = run_first;
            continue;
        }
        size_t last_chunk = (top - 1) / CHUNK_UNITS;
        top = size_min(top, last_chunk * CHUNK_UNITS + region->mapped_units[last_chunk]);
        excess -= size_min(excess, purge_run(region, bottom, top, grain == CHUNK_UNITS, lock));
        end = bottom;
    }
    return excess;
}

static void purge_by_grain(size_t retained_bytes, size_t grain, struct lock *lock)
{
    size_t excess =
        (size_max(purge_retained_bytes(), retained_bytes) - retained_bytes) / UNIT_BYTES;
    for (size_t index = region_count(); index--;)
        excess = purge_region(region_at(index), grain, excess, lock);
}

void purge_down_to(size_t retained_bytes, size_t spared_bytes, struct lock *lock)
{
    if (purge_retained_bytes() > retained_bytes) {
        traffic.release_rounds++;
        mapped_block_drop_spare();
    }
    /* Whole chunks go first: that is the cheapest, and splits no huge page. */
    purge_by_grain(retained_bytes, CHUNK_UNITS, lock);
    purge_by_grain(size_max(retained_bytes, spared_bytes),
                   size_max(1, os_page_bytes() / UNIT_BYTES), lock);
}

void purge_offer_chunks(void)
{
    mapped_block_offer_spare();
    for (size_t index = 0; index < region_count(); index++) {
        const struct region *region = region_at(index);
        for (size_t unit = 0;
             (unit = run_set_next(&region->dirty, unit, REGION_UNITS, true)) < REGION_UNITS;) {
            size_t first = align_up(unit, CHUNK_UNITS);
            unit = run_set_next(&region->dirty, unit, REGION_UNITS, false);
            size_t end = align_down(unit, CHUNK_UNITS);
            if (first < end)
                os_offer(region_address(region, first), (end - first) * UNIT_BYTES);
        }
    }
}
