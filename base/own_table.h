/* A table in own memory that grows with use, and whose entries never move. It is a list of
 * segments, each as large as all before it, so it takes at most twice what its highest index needs.
 * Lock-free: safe from any thread, in signal handlers and across fork.
 *
 * Every call on one table passes the same entry size. That is a constant, so a look-up compiles to
 * three instructions more than an array's. */
#pragma once

#include "base/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { OWN_TABLE_FIRST_ENTRIES = 256, OWN_TABLE_INDEX_BITS = 32 };

/* Starts as all zero, and so do its entries. */
struct own_table {
    /* By the highest bit of an index: where entry 0 would be if that segment reached down to it. */
    atomic_uintptr_t origins[OWN_TABLE_INDEX_BITS];
};

ALWAYS_INLINE size_t own_table_segment(uint32_t index)
{
    enum { HIGHEST_BIT = 63 };
    return HIGHEST_BIT ^ __builtin_clzll(index | (OWN_TABLE_FIRST_ENTRIES - 1));
}

/* For an index that is known to be mapped. Whoever handed it over has ordered the loads. */
ALWAYS_INLINE void *own_table_at(struct own_table *table, uint32_t index, size_t entry_bytes)
{
    atomic_uintptr_t *origin = &table->origins[own_table_segment(index)];
    return (void *)(atomic_load_explicit(origin, memory_order_relaxed) + index * entry_bytes);
}

/* NULL if the entry is not mapped. */
static inline void *own_table_find(struct own_table *table, uint32_t index, size_t entry_bytes)
{
    uintptr_t origin = table->origins[own_table_segment(index)];
    return origin ? (void *)(origin + index * entry_bytes) : NULL;
}

/* Maps the entry if need be. NULL when out of memory; a later call tries again. */
void *own_table_reach(struct own_table *table, uint32_t index, size_t entry_bytes);

/* Maps the entry at `*used` and counts it, so that all below `*used` stay mapped. Returns its
 * index, or 0 at the limit or when out of memory. So `*used` must start above 0. */
uint32_t own_table_add(struct own_table *table, atomic_uint *used, size_t limit,
                       size_t entry_bytes);

/* For a table that no other thread uses. Clearing drops its pages, so that the child of a fork
 * copies none; it fails if the program has locked one. */
bool own_table_clear(struct own_table *table, size_t entry_bytes);
void own_table_free(struct own_table *table, size_t entry_bytes);

/* How many entries a table should grow to: fewer than wanted if the process has little address
 * space, which the program needs more. */
size_t own_table_affordable(size_t wanted, size_t entry_bytes);
