#include "malloc/pages/region.h"

#include "base/os/memory.h"
#include "base/os/os.h"
#include "malloc/locks.h"
#include "malloc/pages/page_map.h"
#include "malloc/pages/traffic.h"
#include "malloc/records.h"

#define REGION_BYTES ((size_t)REGION_UNITS * UNIT_BYTES)
/* Between the kernel's latest mapping and the first region. */
#define CLEARANCE_BYTES ((size_t)64 << 30)

enum {
    REGIONS_PER_GROUP = 256,
    MAX_GROUPS = 255,
    MAX_GUESSES = 8,
    /* A small heap is mapped in steps of a quarter of its size, and at least this. */
    LEAST_STEP_UNITS = 8,
    STEPS_PER_HEAP = 4,
    /* Neighbouring chunks that differ cost the process one of its 65,530 mappings. */
    MAX_EDGES = 8192,
};

static struct {
    atomic_size_t count;
    size_t mapped_bytes, peak_bytes;
    long edges;
    uintptr_t latest_start;
    struct region **groups[MAX_GROUPS];
} regions;

size_t region_count(void)
{
    /* Pairs with the store in region_add. */
    return atomic_load_explicit(&regions.count, memory_order_acquire);
}

struct region *region_at(size_t index)
{
    return regions.groups[index / REGIONS_PER_GROUP][index % REGIONS_PER_GROUP];
}

READS_UNLOCKED size_t region_mapped_bytes(void)
{
    return regions.mapped_bytes;
}

READS_UNLOCKED size_t region_peak_mapped_bytes(void)
{
    return regions.peak_bytes;
}

READS_UNLOCKED void region_each_mapping(const struct region *region, size_t first, size_t end,
                                        address_range_visitor *visit, void *context)
{
    while (first < end) {
        size_t unit = first;
        while (unit < end && region_has_mapped(region, unit))
            unit = align_down(unit, CHUNK_UNITS) + region->mapped_units[unit / CHUNK_UNITS];
        if (unit > first)
            visit(region_address(region, first), region_address(region, size_min(unit, end)),
                  context);
        first = align_down(unit, CHUNK_UNITS) + CHUNK_UNITS;
    }
}

/* Where the kernel would put a mapping of this size, or 0. */
static uintptr_t kernels_choice(size_t bytes)
{
    void *start = os_map(bytes);
    if (start)
        os_unmap(start, bytes);
    return (uintptr_t)start;
}

/* Regions follow each other downwards, as the kernel's mappings do, and keep their randomness. An
 * emulator may place its mappings low, and upwards. */
static uintptr_t guess_start(uintptr_t recent_mapping, unsigned clashes)
{
    if (clashes >= MAX_GUESSES)
        return kernels_choice(REGION_BYTES) ?: kernels_choice(2 * (size_t)CHUNK_BYTES);
    uintptr_t latest = regions.latest_start ?: recent_mapping;
    size_t distance =
        regions.latest_start && clashes <= 1 ? REGION_BYTES : CLEARANCE_BYTES << clashes;
    return recent_mapping > 2 * CLEARANCE_BYTES && latest > 2 * distance
               ? latest - distance
               : latest + size_min(distance, CLEARANCE_BYTES / 4);
}

struct region *region_add(enum region_use use, unsigned clashes)
{
    size_t index = region_count(), group = index / REGIONS_PER_GROUP;
    if (group == MAX_GROUPS)
        return NULL;
    if (!regions.groups[group])
        regions.groups[group] = records_take_permanent(REGIONS_PER_GROUP * sizeof(void *));
    struct region *region = regions.groups[group] ? records_take_permanent(sizeof *region) : NULL;
    uintptr_t start = region ? guess_start((uintptr_t)region, clashes) : 0;
    if (!start)
        return NULL;
    region->start = regions.latest_start = align_up(start, CHUNK_BYTES);
    if (!index)
        page_map_set_home(region->start + REGION_BYTES);
    region->index = index;
    region->use = use;
    run_set_add(&region->free, 0, REGION_UNITS);
    regions.groups[group][index % REGIONS_PER_GROUP] = region;
    /* Pairs with region_count. */
    atomic_store_explicit(&regions.count, index + 1, memory_order_release);
    return region;
}

static bool differ(const struct region *region, size_t chunk, size_t other)
{
    return other < REGION_CHUNKS && (region->is_huge[chunk] != region->is_huge[other] ||
                                     !region->mapped_units[chunk] != !region->mapped_units[other]);
}

static long edges_around(const struct region *region, size_t chunk)
{
    return differ(region, chunk, chunk - 1) + differ(region, chunk, chunk + 1);
}

static void set_chunk(struct region *region, size_t chunk, size_t mapped_units, bool is_huge)
{
    regions.edges -= edges_around(region, chunk);
    regions.mapped_bytes += (mapped_units - region->mapped_units[chunk]) * UNIT_BYTES;
    regions.peak_bytes = size_max(regions.peak_bytes, regions.mapped_bytes);
    region->mapped_units[chunk] = mapped_units;
    region->is_split[chunk] = region->is_huge[chunk] && !is_huge && mapped_units;
    region->is_huge[chunk] = is_huge;
    regions.edges += edges_around(region, chunk);
}

/* The units follow what is mapped of their first chunk, and any later chunks are not mapped. */
static bool map_units(struct region *region, size_t first, size_t end, bool is_huge)
{
    uintptr_t start = region_address(region, first);
    size_t bytes = (end - first) * UNIT_BYTES;
    if (!page_map_cover(start, bytes) || !os_map_at(start, bytes))
        return false;
    os_set_huge_pages(start, bytes, is_huge);
    for (size_t chunk = first / CHUNK_UNITS; chunk * CHUNK_UNITS < end; chunk++)
        set_chunk(region, chunk, size_min(end - chunk * CHUNK_UNITS, CHUNK_UNITS), is_huge);
    traffic_count(&traffic.mapped, bytes);
    return true;
}

static enum region_outcome explain_failure(struct region *region, size_t first, size_t end)
{
    if (!page_map_cover(region_address(region, first), (end - first) * UNIT_BYTES) ||
        !kernels_choice((end - first) * UNIT_BYTES))
        return REGION_NO_MEMORY;
    for (size_t chunk = first / CHUNK_UNITS; chunk < REGION_CHUNKS; chunk++) {
        size_t mapped_units = region->mapped_units[chunk];
        run_set_remove(&region->free, chunk * CHUNK_UNITS + mapped_units,
                       CHUNK_UNITS - mapped_units);
    }
    return REGION_CLASHED;
}

enum region_outcome region_map(struct region *region, size_t first, size_t units,
                               size_t huge_chunks)
{
    const size_t end = first + units;
    for (size_t chunk = first / CHUNK_UNITS; chunk * CHUNK_UNITS < end; chunk++) {
        size_t from = chunk * CHUNK_UNITS + region->mapped_units[chunk];
        if (from >= size_min(end, (chunk + 1) * CHUNK_UNITS))
            continue;
        bool is_huge = huge_chunks && !region->mapped_units[chunk] && regions.edges < MAX_EDGES;
        size_t chunks = 1;
        while ((chunk + chunks) * CHUNK_UNITS < end && !region->mapped_units[chunk + chunks] &&
               (is_huge ? chunks < huge_chunks : !huge_chunks))
            chunks++;
        huge_chunks -= is_huge ? chunks : 0;
        size_t limit = (chunk + chunks) * CHUNK_UNITS, needed = size_min(end, limit);
        size_t step =
            size_max(LEAST_STEP_UNITS, regions.mapped_bytes / UNIT_BYTES / STEPS_PER_HEAP);
        size_t grain = size_max(1, os_page_bytes() / UNIT_BYTES);
        size_t ample = is_huge ? limit : size_min(limit, size_max(needed, from + step));
        needed = align_up(needed, grain);
        if (!map_units(region, from, align_up(ample, grain), is_huge) &&
            !map_units(region, from, needed, false))
            return explain_failure(region, from, needed);
    }
    return REGION_MAPPED;
}

size_t region_unmapped_chunks(const struct region *region, size_t first, size_t units)
{
    size_t count = 0;
    for (size_t chunk = first / CHUNK_UNITS; chunk * CHUNK_UNITS < first + units; chunk++)
        count += !region->mapped_units[chunk];
    return count;
}

bool region_forget_chunks(struct region *region, size_t chunk, size_t count)
{
    if (regions.edges >= MAX_EDGES && !differ(region, chunk, chunk - 1) &&
        !differ(region, chunk + count - 1, chunk + count))
        return false;
    while (count--)
        set_chunk(region, chunk++, 0, false);
    return true;
}

static void set_huge_page(struct region *region, size_t chunk, bool is_huge)
{
    set_chunk(region, chunk, CHUNK_UNITS, is_huge);
    os_set_huge_pages(region_address(region, chunk * CHUNK_UNITS), CHUNK_BYTES, is_huge);
}

void region_begin_huge_page(struct region *region, size_t chunk)
{
    if (regions.edges < MAX_EDGES)
        set_huge_page(region, chunk, true);
}

void region_end_huge_page(struct region *region, size_t chunk)
{
    /* Twice the limit, so that no chunk that the limit allowed is stuck. */
    if (region->is_huge[chunk] && regions.edges < 2 * MAX_EDGES)
        set_huge_page(region, chunk, false);
}

READS_UNLOCKED static void join_mappings_of(const struct region *region)
{
    size_t end = REGION_CHUNKS;
    while (end > 0 && !region->mapped_units[end - 1])
        end--;
    for (size_t chunk = 0; chunk < end; chunk++) {
        uintptr_t start = region_address(region, chunk * CHUNK_UNITS);
        size_t mapped_bytes = (size_t)region->mapped_units[chunk] * UNIT_BYTES;
        if (mapped_bytes == CHUNK_BYTES ||
            os_map_at(start + mapped_bytes, CHUNK_BYTES - mapped_bytes))
            os_set_huge_pages(start, CHUNK_BYTES, false);
    }
}

READS_UNLOCKED void region_join_mappings(void)
{
    /* So few are not worth the memory that the holes may take. */
    enum { MODEST_EDGES = 32 };
    for (size_t index = 0; regions.edges > MODEST_EDGES && index < region_count(); index++)
        join_mappings_of(region_at(index));
}
