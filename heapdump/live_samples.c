#include "heapdump/live_samples.h"

#include "base/arch/arch.h"
#include "base/own_table.h"

enum { SHARD_COUNT = 16, ID_BITS = 32 };

static struct own_table records;
static atomic_uint records_used = 1;

/* Free records are linked through `size`. Above the first one's id, a list's head counts its
 * changes, so that an exchange fails if that record was taken and given back meanwhile. */
static struct free_list {
    _Alignas(CACHE_LINE_BYTES) _Atomic uint64_t head;
} free_lists[SHARD_COUNT];

static size_t own_shard(void)
{
    static atomic_uint shards_taken;
    static _Thread_local unsigned number;
    if (UNLIKELY(!number))
        number = atomic_fetch_add_explicit(&shards_taken, 1, memory_order_relaxed) + 1;
    return number % SHARD_COUNT;
}

struct live_sample *live_samples_get(live_sample_id id)
{
    return own_table_at(&records, id, sizeof(struct live_sample));
}

static uint64_t next_head(uint64_t head, live_sample_id first)
{
    return ((head >> ID_BITS) + 1) << ID_BITS | first;
}

static live_sample_id pop(struct free_list *list)
{
    /* The load and the exchange pair with live_samples_give. */
    for (uint64_t head = list->head; (live_sample_id)head;) {
        uint64_t next = atomic_load_explicit(&live_samples_get((live_sample_id)head)->size,
                                             memory_order_relaxed);
        if (atomic_compare_exchange_weak(&list->head, &head, next_head(head, (live_sample_id)next)))
            return (live_sample_id)head;
    }
    return NO_LIVE_SAMPLE;
}

/* The other lists too: one thread may free all that another allocates. */
live_sample_id live_samples_take(void)
{
    size_t first = own_shard();
    for (size_t i = 0; i < SHARD_COUNT; i++) {
        live_sample_id id = pop(&free_lists[(first + i) % SHARD_COUNT]);
        if (id)
            return id;
    }
    return own_table_add(&records, &records_used, INT32_MAX, sizeof(struct live_sample));
}

void live_samples_give(live_sample_id id)
{
    struct live_sample *record = live_samples_get(id);
    struct free_list *list = &free_lists[own_shard()];
    atomic_store_explicit(&record->generation, 0, memory_order_relaxed);
    uint64_t head = atomic_load_explicit(&list->head, memory_order_relaxed);
    do {
        /* A walk that sees the link also sees that the record is free. */
        atomic_store_explicit(&record->size, (live_sample_id)head, memory_order_release);
    } while (!atomic_compare_exchange_weak(&list->head, &head, next_head(head, id)));
}

live_sample_id live_samples_limit(void)
{
    return records_used;
}
