#include "malloc/large.h"

#include "malloc/threads/gate.h"
#include "malloc/threads/reclaim.h"
#include "malloc/threads/spares.h"

#include <string.h>

enum { SPARE_MAX_BYTES = SPARE_MAX_UNITS * UNIT_BYTES, RESIZE_STEPS = 8 };

/* A mapping is made of huge pages, so a block that shrinks below this moves out of its own. */
#define LEAST_MAPPED_BYTES (8 * MIB)

static struct span *take_spare(struct arena *arena, size_t size)
{
    size_t units = page_heap_block_bytes(size) / UNIT_BYTES;
    /* As much waste as a size class has. */
    size_t most_units = size_min(units + units / 4, SPARE_MAX_UNITS);
    struct span *span = NULL;
    guard_acquire(&arena->lock);
    while (!span && units <= most_units)
        span = spares_take(arena, units++);
    guard_release(&arena->lock);
    if (span)
        span->large.dirty_bytes = span->bytes;
    return span;
}

void *large_take(struct heap *heap, size_t size, size_t bytes, size_t alignment, enum block_use use)
{
    if (!gate_enter(heap))
        return NULL;
    struct span *span = NULL;
    if (heap && bytes <= SPARE_MAX_BYTES && alignment <= UNIT_BYTES)
        span = take_spare(heap->arena, bytes);
    span = span ?: page_heap_take_block(bytes, alignment, use);
    gate_leave(heap);
    if (!span)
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

static void *resize_span(struct heap *heap, struct span *span, size_t bytes)
{
    if (!gate_enter(heap))
        return NULL;
    void *block = page_heap_resize(span, bytes);
    gate_leave(heap);
    return block;
}

static void *grow(struct heap *heap, struct span *span, size_t size, size_t roomy_bytes)
{
    void *block = resize_span(heap, span, size_max(size, roomy_bytes));
    if (block || span->region != NO_REGION)
        return block;
    /* Memory is short, and a copy would need twice as much. */
    reclaim_all();
    return resize_span(heap, span, size);
}

/* A block grows by an eighth at least. It gives up its tail when it shrinks by as much, which keeps
 * the headroom of one that is growing. */
void *large_resize(struct heap *heap, struct span *span, size_t size)
{
    size_t step_bytes = span->bytes / RESIZE_STEPS;
    if (size <= (span->region == NO_REGION ? LEAST_MAPPED_BYTES : SMALL_MAX_BYTES))
        return NULL;
    if (size > span->bytes)
        return grow(heap, span, size, span->bytes + step_bytes);
    if (size < span->large.requested_bytes && size <= span->bytes - step_bytes)
        resize_span(heap, span, size);
    return (void *)span->start;
}

bool large_give(struct heap *heap, struct span *span, void *block)
{
    if (!gate_enter(heap))
        return false;
    span->kind = SPAN_SPARE;
    KEEP_REACHABLE(block);
    if (!heap || span->bytes > SPARE_MAX_BYTES) {
        page_heap_give_block(span);
    } else {
        guard_acquire(&heap->arena->lock);
        spares_add(heap->arena, span);
        spares_trim_and_unlock(heap->arena);
    }
    gate_leave(heap);
    return true;
}
