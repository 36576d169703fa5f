#include "malloc/threads/sweep.h"

#include "base/os/os.h"
#include "base/os/threads.h"
#include "base/period.h"
#include "malloc/locks.h"
#include "malloc/records.h"
#include "malloc/threads/page.h"
#include "malloc/threads/registry.h"

#define BASE_BUDGET_BYTES (16 * MIB)
#define BUDGET_BYTES_PER_CPU (4 * MIB)
#define MOST_HEAP_BYTES (6 * MIB)
#define LEAST_SWEEP_GAP_NS (NS_PER_SECOND / 1000)
enum { BASIC_ONLY_SHARE = 4, HEAPS_PER_BARRIER = 32 };

atomic_uint sweep_number;

static struct {
    _Alignas(CACHE_LINE_BYTES) atomic_size_t allowed_bytes;
    atomic_size_t budget_bytes;
    _Atomic int64_t next_sweep_ns;
    atomic_uint idle_number; /* sweep_number after the last sweep of idle heaps */
} state;

static size_t allowance_of(const struct heap *heap)
{
    return atomic_load_explicit(&heap->allowance_bytes, memory_order_relaxed);
}

static void add_allowance(struct heap *heap, size_t bytes)
{
    atomic_store_explicit(&heap->allowance_bytes, allowance_of(heap) + bytes, memory_order_relaxed);
}

void sweep_give_allowance(struct heap *heap, size_t bytes)
{
    add_allowance(heap, -bytes);
    atomic_fetch_sub_explicit(&state.allowed_bytes, bytes, memory_order_relaxed);
}

static READS_UNLOCKED void take_caches(struct heap *heap)
{
    for (size_t index = 0; index < CACHE_COUNT; index++) {
        struct cache *cache = &heap->caches[index];
        void **bottom = cache->bottom,
             **top = __atomic_load_n(&heap->tops[index], __ATOMIC_ACQUIRE);
        if (top > bottom) {
            cache->bottom = top;
            page_return_blocks(bottom, top);
        }
    }
    sweep_give_allowance(heap, allowance_of(heap));
}

static void finish(struct heap *const *heaps, size_t count)
{
    bool is_fenced = !count || (count == 1 && heaps[0] == current_heap) || os_fence_all_threads();
    for (size_t i = 0; i < count; i++) {
        if (is_fenced)
            take_caches(heaps[i]);
        else
            heap_clear_stops(heaps[i], STOP_SWEPT);
        locks_release(&heaps[i]->gate);
    }
}

/* Sweeps the heaps that were last active before this sweep number, but not the one whose gate the
 * caller holds. */
static void sweep_before(unsigned number, const struct heap *entered)
{
    struct heap *heaps[HEAPS_PER_BARRIER];
    size_t count = 0;
    for (struct heap *heap = registry_first(); heap; heap = heap->next) {
        unsigned active = atomic_load_explicit(&heap->active_sweep, memory_order_relaxed);
        if (heap == entered || !allowance_of(heap) || (int)(active - number) >= 0 ||
            !locks_try(&heap->gate))
            continue;
        if (!allowance_of(heap)) {
            locks_release(&heap->gate);
            continue;
        }
        heap_set_stops(heap, STOP_SWEPT);
        heap_close_fast_paths(heap);
        heaps[count++] = heap;
        if (count == HEAPS_PER_BARRIER) {
            finish(heaps, count);
            count = 0;
        }
    }
    finish(heaps, count);
}

static unsigned next_number(void)
{
    return atomic_fetch_add_explicit(&sweep_number, 1, memory_order_relaxed) + 1;
}

void sweep_idle_heaps(const struct heap *entered)
{
    sweep_before(atomic_exchange_explicit(&state.idle_number, next_number(), memory_order_relaxed),
                 entered);
}

size_t sweep_allowed_bytes(void)
{
    return atomic_load_explicit(&state.allowed_bytes, memory_order_relaxed);
}

void sweep_all_heaps(void)
{
    sweep_before(next_number() + 1, NULL);
}

static bool sweep_if_due(void)
{
    int64_t now_ns = os_clock_ns(CLOCK_MONOTONIC_COARSE);
    if (!period_take(&state.next_sweep_ns, now_ns, LEAST_SWEEP_GAP_NS))
        return false;
    sweep_before(next_number() - 1, current_heap);
    return true;
}

static size_t budget_bytes(void)
{
    size_t bytes = atomic_load_explicit(&state.budget_bytes, memory_order_relaxed);
    if (!bytes) {
        bytes = BASE_BUDGET_BYTES + BUDGET_BYTES_PER_CPU * os_cpu_count();
        atomic_store_explicit(&state.budget_bytes, bytes, memory_order_relaxed);
    }
    return bytes;
}

static bool take_from_budget(size_t bytes, enum allowance_need need)
{
    size_t allowed = atomic_load_explicit(&state.allowed_bytes, memory_order_relaxed);
    do {
        if (allowed + bytes > BASE_BUDGET_BYTES &&
            allowed + bytes >
                budget_bytes() - (need == ALLOWANCE_EXTRA ? budget_bytes() / BASIC_ONLY_SHARE : 0))
            return false;
    } while (!atomic_compare_exchange_weak_explicit(&state.allowed_bytes, &allowed, allowed + bytes,
                                                    memory_order_relaxed, memory_order_relaxed));
    return true;
}

bool sweep_take_allowance(struct heap *heap, size_t bytes, enum allowance_need need)
{
    bool is_taken =
        need == ALLOWANCE_EXTRA
            ? allowance_of(heap) + bytes <= MOST_HEAP_BYTES && take_from_budget(bytes, need)
            : take_from_budget(bytes, need) || (sweep_if_due() && take_from_budget(bytes, need));
    if (is_taken)
        add_allowance(heap, bytes);
    return is_taken;
}

void sweep_settle(struct heap *heap)
{
    for (size_t index = 0; index < CACHE_COUNT; index++) {
        struct cache *cache = &heap->caches[index];
        if (!cache->order)
            continue;
        if (heap->tops[index] > cache->bottom) {
            cache->bottom[-1] = NULL;
            page_return_blocks(cache->bottom, heap->tops[index]);
        }
        records_give_array(cache->array, cache->order);
        heap_reset_cache(heap, index);
    }
    heap->outbox_bytes = heap->outbox_limit_bytes = 0;
    heap_clear_stops(heap, STOP_SWEPT);
}
