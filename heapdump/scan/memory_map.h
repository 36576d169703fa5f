/* The mappings of the address space, and which of their pages hold anything.
 * Safe in signal handlers, given a side stack's room. */
#pragma once

#include "base/os/page_table.h"
#include "base/own_array.h"

struct address_range {
    uintptr_t start, end;
};

enum mapping_kind {
    MAPPING_ANONYMOUS, /* shared memory without a file of the user's, too */
    MAPPING_FILE,
    MAPPING_SPECIAL, /* a device's or the kernel's */
};

struct mapping {
    uintptr_t start, end;
    uint64_t inode;
    enum mapping_kind kind;
    bool is_readable, is_writable, is_executable, is_shared;
    /* A map without details has the safe guess for each of these. */
    size_t used_bytes; /* resident or swapped */
    bool may_be_swapped;
    bool is_left_out_of_forks;
    size_t resident_bytes, anonymous_bytes; /* the second is part of the first; 0 without details */
};

struct memory_map {
    struct own_array text;
    struct own_array mappings; /* of struct mapping, in address order */
    struct page_table pages;
    /* For the caller to set: what a visit may leave out. */
    bool skips_inherited_pages; /* that the process has not written since its fork */
    bool skips_shared_mappings;
};

/* Details cost a walk of all page tables. */
enum memory_map_detail { MEMORY_MAP_BRIEF, MEMORY_MAP_DETAILED };

/* Returns 0 or -errno, which is -E2BIG if the kernel will not say which pages of a vast mapping are
 * in use. Free the map in either case. Each of hprof's own mappings that it lists still exists when
 * it returns. */
int memory_map_read(struct memory_map *map, enum memory_map_detail detail);
void memory_map_free(struct memory_map *map);

/* Appends the mappings of a zero-ended text in the layout of /proc's maps or smaps. False when out
 * of memory. */
bool memory_map_parse(const char *text, struct own_array *mappings);

static inline const struct mapping *memory_map_begin(const struct memory_map *map)
{
    return (const struct mapping *)map->mappings.data;
}

static inline const struct mapping *memory_map_end(const struct memory_map *map)
{
    return memory_map_begin(map) + map->mappings.bytes / sizeof(struct mapping);
}

/* The first mapping that ends after the address, or memory_map_end. */
const struct mapping *memory_map_from(const struct memory_map *map, uintptr_t address);

/* Whether the program may have written to it. */
bool memory_map_may_hold_pointers(const struct memory_map *map, const struct mapping *mapping);

/* Visits the parts of the range that are readable, but for pages known never to have been used. */
void memory_map_each_used(const struct memory_map *map, uintptr_t start, uintptr_t end,
                          address_range_visitor *visit, void *context);
