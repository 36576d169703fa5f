#include "malloc/pages/region.h"

#include "base/os/memory.h"
#include "base/os/os.h"
#include "malloc/guard.h"
#include "malloc/pages/page_map.h"
#include "malloc/pages/traffic.h"
#include "malloc/records.h"

enum {
    MAX_REGIONS = 32768,
    FIRST_REGION_BYTES = 64 * 1024 * 1024,
    MAX_REGION_BYTES = RUN_SET_UNITS * UNIT_BYTES,
    /* A region made for a large block has room for this many. */
    BLOCKS_PER_REGION = 4,
    /* What a region holds in reserve is lost to thread stacks, files and huge blocks. */
    REGIONS_PER_ADDRESS_LIMIT = 32,
};

static struct {
    atomic_size_t count;
    size_t mapped_bytes;
    struct region *all[MAX_REGIONS];
} regions;

size_t region_count(void)
{
    /* Pairs with the store in unmapped_region. */
    return atomic_load_explicit(&regions.count, memory_order_acquire);
}

struct region *region_at(size_t index)
{
    return regions.all[index];
}

READS_UNLOCKED size_t region_mapped_bytes(void)
{
    return regions.mapped_bytes;
}

static struct region *unmapped_region(void)
{
    size_t count = region_count();
    for (size_t index = 0; index < count; index++)
        if (!regions.all[index]->units)
            return regions.all[index];
    struct region *region = count < MAX_REGIONS ? records_take_permanent(sizeof *region) : NULL;
    if (!region)
        return NULL;
    region->index = count;
    regions.all[count] = region;
    /* Pairs with region_count. */
    atomic_store_explicit(&regions.count, count + 1, memory_order_release);
    return region;
}

static bool map_exactly(struct region *region, size_t bytes)
{
    void *start = os_map_aligned(bytes, CHUNK_BYTES);
    if (!start)
        return false;
    if (!page_map_cover((uintptr_t)start, bytes)) {
        os_unmap(start, bytes);
        return false;
    }
    os_set_huge_pages((uintptr_t)start, bytes, false);
    region->start = (uintptr_t)start;
    region->units = bytes / UNIT_BYTES;
    run_set_add(&region->free, 0, region->units);
    regions.mapped_bytes += bytes;
    traffic_count(&traffic.mapped, bytes);
    return true;
}

struct region *region_map(size_t units)
{
    struct region *region = unmapped_region();
    if (!region)
        return NULL;
    size_t needed = align_up(units * UNIT_BYTES, CHUNK_BYTES);
    size_t bytes =
        size_max(size_max(FIRST_REGION_BYTES, regions.mapped_bytes), BLOCKS_PER_REGION * needed);
    size_t share_bytes = os_address_space_limit_bytes() / REGIONS_PER_ADDRESS_LIMIT;
    bytes = size_min(bytes, size_min(MAX_REGION_BYTES, align_down(share_bytes, CHUNK_BYTES)));
    bytes = size_max(bytes, needed);
    while (!map_exactly(region, bytes)) {
        if (bytes == needed)
            return NULL;
        bytes = size_max(needed, align_down(bytes / 2, CHUNK_BYTES));
    }
    return region;
}

void region_unmap(struct region *region)
{
    size_t bytes = region->units * UNIT_BYTES;
    run_set_remove(&region->free, 0, region->units);
    run_set_remove(&region->dirty, 0, region->units);
    region->units = 0;
    regions.mapped_bytes -= bytes;
    os_unmap((void *)region->start, bytes);
}
