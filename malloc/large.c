#include "malloc/large.h"

#include "malloc/stale_bytes.h"
#include "malloc/threads/gate.h"
#include "malloc/threads/reclaim.h"
#include "malloc/threads/spares.h"

enum { SPARE_MAX_BYTES = SPARE_MAX_UNITS * UNIT_BYTES, RESIZE_STEPS = 8 };

#define FREE_HEADROOM_BYTES (16 * MIB)
enum { USED_BYTES_PER_HEADROOM_BYTE = 16 };

static atomic_size_t all_headroom_bytes;

void large_note_headroom(struct span *span, size_t size)
{
    size_t bytes = align_down(span_block_bytes(span) - size, UNIT_BYTES);
    if (bytes != span->large.headroom_bytes)
        atomic_fetch_add_explicit(&all_headroom_bytes, bytes - span->large.headroom_bytes,
                                  memory_order_relaxed);
    span->large.headroom_bytes = bytes;
}

size_t large_limit_headroom(size_t old_size, size_t size, size_t headroom_bytes)
{
    bool is_scarce = atomic_load_explicit(&all_headroom_bytes, memory_order_relaxed) >
                     FREE_HEADROOM_BYTES + page_heap_taken_bytes() / USED_BYTES_PER_HEADROOM_BYTE;
    size_t least_bytes = size_max(size, old_size + old_size / RESIZE_STEPS);
    return is_scarce ? size_min(headroom_bytes, least_bytes - size) : headroom_bytes;
}

static struct span *take_spare(struct arena *arena, size_t size)
{
    size_t units = page_heap_block_bytes(size) / UNIT_BYTES;
    /* As much waste as a size class has. */
    return spares_try_take(arena, units, size_min(units + units / 4, SPARE_MAX_UNITS));
}

/* Room for at least a quarter of the colours. */
static size_t padded(size_t bytes, size_t alignment)
{
    return alignment <= COLOUR_BYTES ? bytes + COLOUR_RANGE_BYTES / 4 : bytes;
}

static size_t colour_room_bytes(size_t span_bytes, size_t bytes, size_t alignment)
{
    return alignment <= COLOUR_BYTES
               ? size_min(align_down(span_bytes - bytes, COLOUR_BYTES), COLOUR_RANGE_BYTES)
               : 0;
}

size_t large_usable_bytes(size_t size, size_t alignment)
{
    size_t span_bytes = page_heap_block_bytes(padded(size, alignment));
    return span_bytes - colour_room_bytes(span_bytes, size, alignment);
}

/* A heap's own count needs no atomic instruction, but that of `no_heap` is shared. */
static void count_room(struct heap *heap, ptrdiff_t bytes)
{
    if (heap)
        heap->colour_room_bytes += bytes;
    else
        __atomic_fetch_add(&no_heap.colour_room_bytes, bytes, __ATOMIC_RELAXED);
}

void *large_take(struct heap *heap, size_t size, size_t bytes, size_t alignment, enum block_use use)
{
    struct span *span = NULL;
    size_t span_bytes = padded(bytes, alignment);
    if (heap && span_bytes <= SPARE_MAX_BYTES && alignment <= UNIT_BYTES)
        span = take_spare(heap->arena, span_bytes);
    if (!span && gate_enter(heap)) {
        span = page_heap_take_block(span_bytes, alignment, use);
        gate_leave(heap);
    }
    if (!span)
        return NULL;
    span->large.colour_room_bytes = colour_room_bytes(span->bytes, bytes, alignment);
    count_room(heap, (ptrdiff_t)span->large.colour_room_bytes);
    span_set_colour(span, span->large.colour_room_bytes);
    void *block = (void *)span->first_block;
    if (block_use_clears(use))
        stale_bytes_clear_for(use, block, size_min(size, span->large.dirty_bytes));
    span->large.requested_bytes = size;
    span->large.headroom_bytes = 0;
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
    void *block = page_heap_resize(span, span->large.colour_room_bytes + bytes);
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

/* A small block that grows may have been given a span as headroom. */
static bool suits_a_page(const struct span *span, size_t size)
{
    return size <= (size < span->large.requested_bytes ? SMALL_MAX_BYTES : SMALL_MAX_BYTES / 2);
}

/* A block grows by an eighth at least. It gives up its tail when it shrinks, unless that is small.
 * A growing one keeps its headroom. */
void *large_resize(struct heap *heap, struct span *span, size_t size)
{
    size_t bytes = span_block_bytes(span), step_bytes = bytes / RESIZE_STEPS;
    if (span->region == NO_REGION ? size <= LEAST_MAPPED_BYTES : suits_a_page(span, size))
        return NULL;
    if (size > bytes)
        return grow(heap, span, size, bytes + step_bytes);
    if (size < span->large.requested_bytes && size <= bytes - size_min(step_bytes, MIB))
        resize_span(heap, span, size);
    return (void *)span->first_block;
}

static bool give_inside_gate(struct heap *heap, struct span *span, bool may_be_spare)
{
    if (!gate_enter(heap))
        return false;
    span->kind = SPAN_SPARE;
    if (may_be_spare) {
        locks_acquire(&heap->arena->lock);
        spares_add(heap->arena, span);
        spares_trim_and_unlock(heap->arena);
    } else {
        page_heap_give_block(span);
    }
    gate_leave(heap);
    return true;
}

bool large_give(struct heap *heap, struct span *span, void *block)
{
    large_note_headroom(span, span_block_bytes(span));
    size_t room_bytes = span->large.colour_room_bytes;
    bool may_be_spare = heap && span->bytes <= SPARE_MAX_BYTES;
    bool is_given = (may_be_spare && spares_try_add(heap->arena, span)) ||
                    give_inside_gate(heap, span, may_be_spare);
    KEEP_REACHABLE(block);
    if (is_given)
        count_room(heap, -(ptrdiff_t)room_bytes);
    return is_given;
}
