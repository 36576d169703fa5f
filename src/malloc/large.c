#include "malloc/large.h"

#include "malloc/guard.h"
#include "malloc/threads/spares.h"

#include <string.h>

enum { SPARE_MAX_BYTES = SPARE_MAX_UNITS * UNIT_BYTES };

static struct span *take_spare(struct heap *heap, size_t size)
{
    size_t units = page_heap_block_bytes(size) / UNIT_BYTES;
    /* As much waste as a size class has. */
    size_t most_units = size_min(units + units / 4, SPARE_MAX_UNITS);
    struct span *span = NULL;
    guard_acquire(&heap->lock);
    while (!span && units <= most_units)
        span = spares_take(heap, units++);
    guard_release(&heap->lock);
    if (span)
        span->large.dirty_bytes = span->bytes;
    return span;
}

struct span *large_take(struct heap *heap, size_t size, size_t alignment, enum block_use use)
{
    struct span *span = NULL;
    if (heap && size <= SPARE_MAX_BYTES && alignment <= UNIT_BYTES)
        span = take_spare(heap, size);
    if (!span && !(span = page_heap_take_block(size, alignment, use)))
        return NULL;
    if (use == USE_ZEROED)
        memset((void *)span->start, 0, size_min(size, span->large.dirty_bytes));
    span->large.requested_bytes = size;
    span->large.note = 0;
    /* A survey that catches this thread here must not see a block with stale fields. */
    atomic_signal_fence(memory_order_release);
    span->kind = SPAN_LARGE;
    page_map_set(span->start, 1, span, 0);
    return span;
}

void large_give(struct heap *heap, struct span *span)
{
    span->kind = SPAN_SPARE;
    if (!heap || span->bytes > SPARE_MAX_BYTES) {
        page_heap_give_block(span);
        return;
    }
    guard_acquire(&heap->lock);
    spares_add(heap, span);
    spares_trim_and_unlock(heap);
}
