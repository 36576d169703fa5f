#include "malloc/large.h"

#include "malloc/guard.h"
#include "malloc/threads/reclaim.h"
#include "malloc/threads/spares.h"

#include <string.h>

enum { SPARE_MAX_BYTES = SPARE_MAX_UNITS * UNIT_BYTES, RESIZE_STEPS = 8 };

/* A mapping is made of huge pages, so a block that shrinks below this moves out of its own. */
#define LEAST_MAPPED_BYTES (8 * MIB)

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

void *large_take(struct heap *heap, size_t size, size_t bytes, size_t alignment, enum block_use use)
{
    struct span *span = NULL;
    if (heap && bytes <= SPARE_MAX_BYTES && alignment <= UNIT_BYTES)
        span = take_spare(heap, bytes);
    if (!span && !(span = page_heap_take_block(bytes, alignment, use)))
        return NULL;
    void *block = (void *)span->start;
    if (use == USE_ZEROED)
        memset(block, 0, size_min(size, span->large.dirty_bytes));
    span->large.requested_bytes = size;
    span->large.note = 0;
    span->large.trailer = 0;
    KEEP_REACHABLE(block);
    span->kind = SPAN_LARGE;
    page_map_set((uintptr_t)block, 1, span, 0);
    return block;
}

static void *grow(struct span *span, size_t size, size_t roomy_bytes)
{
    void *block = page_heap_resize(span, size_max(size, roomy_bytes));
    if (block || span->region != NO_REGION)
        return block;
    /* Memory is short, and a copy would need twice as much. */
    reclaim_all();
    return page_heap_resize(span, size);
}

/* A block grows by an eighth at least. It gives up its tail when it shrinks by as much, which keeps
 * the headroom of one that is growing. */
void *large_resize(struct span *span, size_t size)
{
    size_t step_bytes = span->bytes / RESIZE_STEPS;
    if (size <= (span->region == NO_REGION ? LEAST_MAPPED_BYTES : SMALL_MAX_BYTES))
        return NULL;
    if (size > span->bytes)
        return grow(span, size, span->bytes + step_bytes);
    if (size < span->large.requested_bytes && size <= span->bytes - step_bytes)
        page_heap_resize(span, size);
    return (void *)span->start;
}

void large_give(struct heap *heap, struct span *span, void *block)
{
    span->kind = SPAN_SPARE;
    KEEP_REACHABLE(block);
    if (!heap || span->bytes > SPARE_MAX_BYTES) {
        page_heap_give_block(span);
        return;
    }
    guard_acquire(&heap->lock);
    spares_add(heap, span);
    spares_trim_and_unlock(heap);
}
