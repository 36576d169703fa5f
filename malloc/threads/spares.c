#include "malloc/threads/spares.h"

#include "malloc/check.h"
#include "malloc/locks.h"
#include "malloc/pages/page_heap.h"

#define ALL_SPARES_BYTES (8 * MIB)
#define LEAST_SHARE_BYTES (256 * KIB)
#define MOST_SHARE_BYTES (2 * MIB)
/* A growing arena takes pages in batches of an eighth of its size, up to this. */
#define MAX_BATCH_BYTES (128 * KIB)
enum { BATCHES_PER_HEAP = 8 };

struct span *spares_take(struct arena *arena, size_t units)
{
    struct span *span = arena->spares[units];
    if (span) {
        arena->spares[units] = span->next;
        arena->spare_bytes -= span->bytes;
    }
    return span;
}

struct span *spares_take_for_page(struct arena *arena, size_t units, bool is_dense)
{
    if (!arena->spares[units]) {
        size_t batch_bytes = size_min(arena->page_bytes / BATCHES_PER_HEAP, MAX_BATCH_BYTES);
        arena->spares[units] =
            page_heap_take_pages(units, size_max(1, batch_bytes / UNIT_BYTES / units), is_dense);
        for (const struct span *span = arena->spares[units]; span; span = span->next)
            arena->spare_bytes += span->bytes;
    }
    return spares_take(arena, units);
}

void spares_add(struct arena *arena, struct span *span)
{
    size_t units = span_units(span);
    CHECK(units <= SPARE_MAX_UNITS && span->region != NO_REGION);
    span->kind = SPAN_SPARE;
    span->large.dirty_bytes = span->bytes;
    span->next = arena->spares[units];
    arena->spares[units] = span;
    arena->spare_bytes += span->bytes;
}

static void keep_and_unlock(struct arena *arena, size_t kept_bytes)
{
    struct span *surplus = NULL;
    for (size_t units = SPARE_MAX_UNITS; arena->spare_bytes > kept_bytes;) {
        struct span *span = spares_take(arena, units);
        if (!span) {
            units--;
            continue;
        }
        span->next = surplus;
        surplus = span;
    }
    locks_release(&arena->lock);
    if (surplus)
        page_heap_give(surplus);
}

static size_t share_of(const struct arena *arena, size_t wanted_bytes)
{
    if (arena_is_orphan(arena->key))
        return 0;
    return wanted_bytes <= LEAST_SHARE_BYTES
               ? LEAST_SHARE_BYTES
               : size_min(MOST_SHARE_BYTES,
                          LEAST_SHARE_BYTES + ALL_SPARES_BYTES / (arena_count_used() + 1));
}

void spares_trim_and_unlock(struct arena *arena)
{
    size_t share_bytes = share_of(arena, arena->spare_bytes);
    keep_and_unlock(arena, arena->spare_bytes > share_bytes ? share_bytes / 2 : share_bytes);
}

struct span *spares_try_take(struct arena *arena, size_t units, size_t most_units)
{
    if (!locks_try(&arena->lock))
        return NULL;
    struct span *span = NULL;
    while (!span && units <= most_units)
        span = spares_take(arena, units++);
    locks_release(&arena->lock);
    return span;
}

bool spares_try_add(struct arena *arena, struct span *span)
{
    if (!locks_try(&arena->lock))
        return false;
    size_t bytes = arena->spare_bytes + span->bytes;
    bool has_room = bytes <= share_of(arena, bytes);
    if (has_room)
        spares_add(arena, span);
    locks_release(&arena->lock);
    return has_room;
}

void spares_release(struct arena *arena)
{
    locks_acquire(&arena->lock);
    keep_and_unlock(arena, 0);
}
