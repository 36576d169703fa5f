#include "malloc/records.h"

#include "base/own_memory.h"
#include "malloc/locks.h"

enum { MIN_SLAB_BYTES = 256 * 1024 };

struct free_record {
    struct free_record *next;
};

static struct {
    struct lock lock;
    char *slab;
    size_t slab_left_bytes, mapped_bytes;
    struct free_record *spans, *arrays[RECORDS_MAX_ARRAY_ORDER + 1];
} records;

static void *carve(size_t bytes)
{
    bytes = align_up(bytes, CACHE_LINE_BYTES);
    if (bytes > records.slab_left_bytes) {
        /* Slabs grow with the total, which keeps the number of mappings small. */
        size_t slab_bytes = size_max(MIN_SLAB_BYTES, records.mapped_bytes / 4);
        char *slab = own_memory_map(slab_bytes);
        if (!slab)
            return NULL;
        records.slab = slab;
        records.slab_left_bytes = slab_bytes;
        records.mapped_bytes += slab_bytes;
    }
    records.slab += bytes;
    records.slab_left_bytes -= bytes;
    return records.slab - bytes;
}

static void *take(struct free_record **list, size_t bytes)
{
    locks_acquire(&records.lock);
    struct free_record *record = *list;
    if (record)
        *list = record->next;
    else
        record = carve(bytes);
    locks_release(&records.lock);
    return record;
}

static void give(struct free_record **list, void *memory)
{
    struct free_record *record = memory;
    locks_acquire(&records.lock);
    record->next = *list;
    *list = record;
    locks_release(&records.lock);
}

void *records_take_permanent(size_t bytes)
{
    struct free_record *none = NULL;
    return take(&none, bytes);
}

struct span *records_take_span(void)
{
    return take(&records.spans, sizeof(struct span));
}

void records_give_span(struct span *span)
{
    give(&records.spans, span);
}

void **records_take_array(unsigned order)
{
    return take(&records.arrays[order], sizeof(void *) << order);
}

void records_give_array(void **array, unsigned order)
{
    give(&records.arrays[order], array);
}

struct lock *records_lock(void)
{
    return &records.lock;
}
