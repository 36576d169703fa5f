#include "malloc/threads/spares.h"

#include "malloc/check.h"
#include "malloc/guard.h"
#include "malloc/pages/page_heap.h"
#include "malloc/threads/registry.h"

#define ALL_SPARES_BYTES (8 * MIB)
#define LEAST_SHARE_BYTES (256 * KIB)
#define MOST_SHARE_BYTES (2 * MIB)
/* A growing heap takes pages in batches of an eighth of its size, up to this. */
#define MAX_BATCH_BYTES (128 * KIB)
enum { BATCHES_PER_HEAP = 8 };

struct span *spares_take(struct heap *heap, size_t units)
{
    struct span *span = heap->spares[units];
    if (span) {
        heap->spares[units] = span->next;
        heap->spare_bytes -= span->bytes;
    }
    return span;
}

struct span *spares_take_for_page(struct heap *heap, size_t units, bool is_dense)
{
    if (!heap->spares[units]) {
        size_t batch_bytes = size_min(heap->page_bytes / BATCHES_PER_HEAP, MAX_BATCH_BYTES);
        heap->spares[units] =
            page_heap_take_pages(units, size_max(1, batch_bytes / UNIT_BYTES / units), is_dense);
        for (const struct span *span = heap->spares[units]; span; span = span->next)
            heap->spare_bytes += span->bytes;
    }
    return spares_take(heap, units);
}

void spares_add(struct heap *heap, struct span *span)
{
    size_t units = span_units(span);
    CHECK(units <= SPARE_MAX_UNITS && span->region != NO_REGION);
    span->kind = SPAN_SPARE;
    span->next = heap->spares[units];
    heap->spares[units] = span;
    heap->spare_bytes += span->bytes;
}

static void keep_and_unlock(struct heap *heap, size_t kept_bytes)
{
    struct span *surplus = NULL;
    for (size_t units = SPARE_MAX_UNITS; heap->spare_bytes > kept_bytes;) {
        struct span *span = spares_take(heap, units);
        if (!span) {
            units--;
            continue;
        }
        span->next = surplus;
        surplus = span;
    }
    guard_release(&heap->lock);
    if (surplus)
        page_heap_give(surplus);
}

void spares_trim_and_unlock(struct heap *heap)
{
    size_t share_bytes = 0;
    if (!registry_is_orphan(heap->key))
        share_bytes = heap->spare_bytes <= LEAST_SHARE_BYTES
                          ? LEAST_SHARE_BYTES
                          : registry_share(ALL_SPARES_BYTES, LEAST_SHARE_BYTES, MOST_SHARE_BYTES);
    keep_and_unlock(heap, heap->spare_bytes > share_bytes ? share_bytes / 2 : share_bytes);
}

void spares_release(struct heap *heap)
{
    guard_acquire(&heap->lock);
    keep_and_unlock(heap, 0);
}
