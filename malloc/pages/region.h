/* Regions: the mappings that pages and large blocks are cut from. Address space is reserved a
 * region at a time, so that a limit on it leaves room. Needs the page heap's lock. */
#pragma once

#include "malloc/pages/run_set.h"

enum {
    CHUNK_BYTES = 2 * 1024 * 1024, /* a huge page */
    CHUNK_UNITS = CHUNK_BYTES / UNIT_BYTES,
    REGION_MAX_CHUNKS = RUN_SET_UNITS / CHUNK_UNITS,
};

struct region {
    uintptr_t start; /* aligned to a chunk */
    size_t units;    /* 0 while unmapped */
    uint16_t index;
    bool uses_huge_page[REGION_MAX_CHUNKS];
    struct run_set free;
    struct run_set dirty; /* the free units that may be resident; the others are zero */
};

/* Regions are never freed, so these two are safe without the lock, if stale. */
size_t region_count(void);
struct region *region_at(size_t index);

size_t region_mapped_bytes(void);

/* Maps a free region of at least this many units, or returns NULL. */
struct region *region_map(size_t units);
void region_unmap(struct region *region);

static inline uintptr_t region_address(const struct region *region, size_t unit)
{
    return region->start + unit * UNIT_BYTES;
}

static inline size_t region_unit(const struct region *region, uintptr_t address)
{
    return (address - region->start) / UNIT_BYTES;
}
