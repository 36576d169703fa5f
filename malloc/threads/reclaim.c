#include "malloc/threads/reclaim.h"

#include "base/period.h"
#include "malloc/pages/page_heap.h"
#include "malloc/pages/retention.h"
#include "malloc/threads/gate.h"
#include "malloc/threads/spares.h"
#include "malloc/threads/trim.h"

/* Memory goes back once it has lain unused for a whole period. A shorter one would make a busy
 * server fault its buffers in again. Just under a second, so that a sleep of one spans it. */
#define PERIOD_NS (980 * NS_PER_MS)
#define WORTHWHILE_BYTES (8 * MIB)

/* A heap that has grown past its peak by this much looks for sparse pages without waiting. */
#define LEAST_GROWTH_BYTES (4 * MIB)
enum { GROWTH_SHARE = 64 };

static _Atomic int64_t next_period_ns;
static atomic_size_t next_peak_bytes = 4 * LEAST_GROWTH_BYTES;

size_t reclaim_all(void)
{
    if (!gate_enter(NULL))
        return 0;
    size_t bytes = 0, earlier_bytes = page_heap_released_bytes();
    sweep_all_heaps();
    for (struct arena *arena = arena_first(); arena; arena = arena->next) {
        spares_release(arena);
        bytes += trim_arena(arena);
    }
    page_heap_release();
    gate_leave(NULL);
    return bytes + page_heap_released_bytes() - earlier_bytes;
}

bool reclaim_is_due(int64_t now_ns)
{
    return now_ns >= atomic_load_explicit(&next_period_ns, memory_order_relaxed);
}

void reclaim_unused(struct heap *heap, int64_t now_ns)
{
    if (!period_take(&next_period_ns, now_ns, PERIOD_NS) || !gate_enter(heap))
        return;
    sweep_idle_heaps(heap);
    for (struct arena *arena = arena_first(); arena; arena = arena->next) {
        spares_release(arena);
        trim_unused_pages(arena, TRIM_IN_TIME);
    }
    page_heap_decay();
    gate_leave(heap);
}

void reclaim_if_grown(struct heap *heap)
{
    size_t bytes = page_heap_taken_bytes();
    size_t due_bytes = atomic_load_explicit(&next_peak_bytes, memory_order_relaxed);
    if (bytes < due_bytes ||
        !atomic_compare_exchange_strong_explicit(
            &next_peak_bytes, &due_bytes,
            bytes + size_max(LEAST_GROWTH_BYTES, bytes / GROWTH_SHARE), memory_order_relaxed,
            memory_order_relaxed) ||
        !gate_enter(heap))
        return;
    for (struct arena *arena = arena_first(); arena; arena = arena->next)
        trim_unused_pages(arena, TRIM_AT_PEAK);
    gate_leave(heap);
}

READS_UNLOCKED bool reclaim_has_work(void)
{
    size_t bytes = page_heap_decayable_bytes() + sweep_allowed_bytes();
    for (const struct arena *arena = arena_first(); arena && bytes < WORTHWHILE_BYTES;
         arena = arena->next)
        bytes += arena->spare_bytes + (arena->page_bytes >= MIB ? trim_pending_bytes(arena) : 0);
    return bytes >= WORTHWHILE_BYTES && !retention_keeps_all();
}
