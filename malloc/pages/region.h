/* Regions: the stretches of address space that pages and large blocks are cut from.
 *
 * A region is not reserved, since even PROT_NONE counts against `ulimit -v` and mlockall. It lies
 * far from where the kernel places mappings, and its chunks are mapped as they are needed and
 * unmapped when they are purged. If something else is in the way, the region does without that
 * part. Needs the page heap's lock. */
#pragma once

#include "base/own_memory.h"
#include "malloc/pages/run_set.h"

enum {
    CHUNK_BYTES = 2 * 1024 * 1024, /* a huge page */
    CHUNK_UNITS = CHUNK_BYTES / UNIT_BYTES,
    REGION_UNITS = RUN_SET_UNITS,
    REGION_CHUNKS = REGION_UNITS / CHUNK_UNITS,
};

/* What a region's fresh memory goes to. Programs touch these kinds differently, so each gets huge
 * pages on its own merits. */
enum region_use { FOR_SMALL_PAGES, FOR_BIG_PAGES, FOR_BLOCKS, FOR_BIG_BLOCKS, REGION_USES };

struct region {
    uintptr_t start; /* aligned to a chunk */
    uint16_t index;
    enum region_use use;
    uint8_t mapped_units[REGION_CHUNKS]; /* from the chunk's start */
    bool is_huge[REGION_CHUNKS];
    bool is_split[REGION_CHUNKS]; /* huge until a purge within it */
    atomic_uint purges;           /* under way, without the lock */
    struct run_set free;          /* mapped or not */
    struct run_set dirty;         /* the free units that may be resident; the others are zero */
};

/* Regions are never freed, so these are safe without the lock, if stale. */
size_t region_count(void);
struct region *region_at(size_t index);
size_t region_mapped_bytes(void);
size_t region_peak_mapped_bytes(void);
/* The mapped parts of these units, as few ranges as can be. */
void region_each_mapping(const struct region *region, size_t first, size_t end,
                         address_range_visitor *visit, void *context);

/* A region that is all free, or NULL. `clashes` counts the tries that found their place taken. */
struct region *region_add(enum region_use use, unsigned clashes);

enum region_outcome { REGION_MAPPED, REGION_CLASHED, REGION_NO_MEMORY };

/* Maps what is missing of these free units. The first `huge_chunks` chunks that were not mapped at
 * all get huge pages. After a clash, the units that cannot be had are no longer free. */
enum region_outcome region_map(struct region *region, size_t first, size_t units,
                               size_t huge_chunks);

/* How many of the chunks that hold these units are not mapped at all. */
size_t region_unmapped_chunks(const struct region *region, size_t first, size_t units);

/* Records that the caller will unmap these chunks, which are wholly mapped or a single one. False
 * if the process cannot spare a mapping for the hole. */
bool region_forget_chunks(struct region *region, size_t chunk, size_t count);

/* For a split chunk. The kernel collapses its small pages in its own time. */
void region_begin_huge_page(struct region *region, size_t chunk);

/* Or the kernel would in time fill the holes that a purge leaves in the chunk. */
void region_end_huge_page(struct region *region, size_t chunk);

/* Maps the holes that purges have left and ends huge pages, so that the kernel joins neighbouring
 * mappings. Takes no lock and records nothing: what is mapped this way later counts as a clash. */
void region_join_mappings(void);

static inline uintptr_t region_address(const struct region *region, size_t unit)
{
    return region->start + unit * UNIT_BYTES;
}

static inline size_t region_unit(const struct region *region, uintptr_t address)
{
    return (address - region->start) / UNIT_BYTES;
}

static inline bool region_has_mapped(const struct region *region, size_t unit)
{
    return unit < REGION_UNITS && unit % CHUNK_UNITS < region->mapped_units[unit / CHUNK_UNITS];
}
