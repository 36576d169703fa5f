#include "malloc/pages/purge.h"

#include "base/os/memory.h"
#include "base/os/os.h"
#include "malloc/guard.h"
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

/* Returns how many dirty units that dropped. The units are nobody's while the lock is released. */
static size_t purge_run(struct region *region, size_t first, size_t units, struct lock *lock)
{
    huge_pages_before_purge(region, first, units);
    run_set_remove(&region->free, first, units);
    size_t dirty_units = run_set_remove(&region->dirty, first, units);
    guard_release(lock);
    bool purged = os_purge(region_address(region, first), units * UNIT_BYTES);
    guard_acquire(lock);
    run_set_add(&region->free, first, units);
    if (purged) {
        traffic_count(&traffic.released, dirty_units * UNIT_BYTES);
        return dirty_units;
    }
    run_set_add(&region->dirty, first, units);
    return 0;
}

/* Purges free, aligned multiples of the grain, from the top down since the lowest fit is taken
 * first. Returns what is left of the excess. */
static size_t purge_region(struct region *region, size_t grain, size_t excess, struct lock *lock)
{
    size_t end = region->units;
    while (excess && (end = run_set_previous(&region->dirty, 0, end, true))) {
        size_t run_first = run_set_previous(&region->free, 0, end, false);
        size_t top =
            align_down(run_set_next(&region->free, end, align_up(end, grain), false), grain);
        size_t bottom =
            size_max(align_up(run_first, grain), align_down(top - size_min(top, excess), grain));
        if (bottom >= top) {
            end = run_first;
            continue;
        }
        excess -= size_min(excess, purge_run(region, bottom, top - bottom, lock));
        end = bottom;
    }
    /* The first region stays, or a small program would map it again and again. */
    if (region->index > 0 && region->units && region->free.count == region->units &&
        !region->dirty.count) {
        huge_pages_before_unmap(region);
        region_unmap(region);
    }
    return excess;
}

void purge_down_to(size_t retained_bytes, struct lock *lock)
{
    if (purge_retained_bytes() > retained_bytes) {
        traffic.release_rounds++;
        mapped_block_drop_spare();
    }
    size_t excess =
        (size_max(purge_retained_bytes(), retained_bytes) - retained_bytes) / UNIT_BYTES;
    /* Whole chunks go first: that is the cheapest, and splits no huge page. */
    const size_t grains[] = {CHUNK_UNITS, size_max(1, os_page_bytes() / UNIT_BYTES)};
    for (size_t pass = 0; pass < COUNT_OF(grains); pass++)
        for (size_t index = region_count(); index--;)
            excess = purge_region(region_at(index), grains[pass], excess, lock);
}
