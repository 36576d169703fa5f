#include "base/own_table.h"

#include "base/numbers.h"
#include "base/os/memory.h"
#include "base/own_memory.h"

static size_t first_index(size_t segment)
{
    return segment == own_table_segment(0) ? 0 : (size_t)1 << segment;
}

static void map_segment(struct own_table *table, size_t segment, size_t entry_bytes)
{
    size_t first = first_index(segment), end = (size_t)2 << segment;
    void *start = own_memory_map((end - first) * entry_bytes);
    uintptr_t origin = (uintptr_t)start - first * entry_bytes, none = 0;
    if (!start || !origin ||
        !atomic_compare_exchange_strong(&table->origins[segment], &none, origin))
        own_memory_unmap(start);
}

void *own_table_reach(struct own_table *table, uint32_t index, size_t entry_bytes)
{
    if (!own_table_find(table, index, entry_bytes))
        map_segment(table, own_table_segment(index), entry_bytes);
    return own_table_find(table, index, entry_bytes);
}

uint32_t own_table_add(struct own_table *table, atomic_uint *used, size_t limit, size_t entry_bytes)
{
    unsigned index = *used;
    while (index < limit && own_table_reach(table, index, entry_bytes)) {
        if (atomic_compare_exchange_weak(used, &index, index + 1))
            return index;
    }
    return 0;
}

bool own_table_clear(struct own_table *table, size_t entry_bytes)
{
    for (size_t segment = 0; segment < OWN_TABLE_INDEX_BITS; segment++) {
        size_t first = first_index(segment), end = (size_t)2 << segment;
        uintptr_t origin = table->origins[segment];
        if (origin && !os_purge_own(origin + first * entry_bytes, (end - first) * entry_bytes))
            return false;
    }
    return true;
}

void own_table_free(struct own_table *table, size_t entry_bytes)
{
    for (size_t segment = 0; segment < OWN_TABLE_INDEX_BITS; segment++) {
        uintptr_t origin = atomic_exchange(&table->origins[segment], 0);
        if (origin)
            own_memory_unmap((void *)(origin + first_index(segment) * entry_bytes));
    }
}

size_t own_table_affordable(size_t wanted, size_t entry_bytes)
{
    enum { SHARES_OF_LIMIT = 64 };
    return size_min(wanted, os_memory_limit_bytes() / SHARES_OF_LIMIT / entry_bytes);
}
