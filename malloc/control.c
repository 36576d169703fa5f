#include "malloc/control.h"

#include "base/os/os.h"
#include "base/os/residency.h"
#include "base/os/signals.h"
#include "base/os/tasks.h"
#include "base/period.h"
#include "malloc/allocate.h"
#include "malloc/large.h"
#include "malloc/libc_heap.h"
#include "malloc/pages/mapped_block.h"
#include "malloc/pages/purge.h"
#include "malloc/pages/region.h"
#include "malloc/pages/retention.h"
#include "malloc/pages/traffic.h"
#include "malloc/records.h"
#include "malloc/release.h"
#include "malloc/threads/gate.h"
#include "malloc/threads/reclaim.h"

/* Counters that were read at different moments may cross. */
static size_t minus(size_t a, size_t b)
{
    return a - size_min(a, b);
}

static size_t bytes_in_other_caches(void)
{
    size_t bytes = 0;
    for (const struct heap *heap = registry_first(); heap; heap = heap->next)
        bytes += heap == current_heap ? 0 : cache_bytes(heap);
    return bytes;
}

static READS_UNLOCKED struct malloc_stats read_stats(size_t other_cached_bytes)
{
    size_t cached_bytes = other_cached_bytes + malloc_thread_cache_bytes();
    size_t small_bytes = 0, page_bytes = 0, spare_bytes = 0;
    for (const struct arena *arena = arena_first(); arena; arena = arena->next) {
        for (size_t bin = 0; bin < BIN_COUNT; bin++)
            small_bytes += page_bin_taken_blocks(arena->bins[bin]) * bin_block_bytes(bin);
        page_bytes += arena->page_bytes;
        spare_bytes += arena->spare_bytes;
    }
    ptrdiff_t room_bytes = no_heap.colour_room_bytes;
    for (const struct heap *heap = registry_first(); heap; heap = heap->next)
        room_bytes += heap->colour_room_bytes;
    page_bytes += room_bytes > 0 ? (size_t)room_bytes : 0;
    struct mapped_block_totals mapped = mapped_block_totals();
    size_t taken_bytes = page_heap_taken_bytes(), retained_bytes = purge_retained_bytes();
    struct malloc_stats stats = {
        .live_bytes =
            minus(small_bytes, cached_bytes) + minus(taken_bytes, page_bytes + spare_bytes),
        .cached_bytes = cached_bytes,
        .page_bytes = minus(page_bytes, small_bytes),
        .retained_bytes = retained_bytes + spare_bytes,
        .released_bytes = minus(region_peak_mapped_bytes() + mapped.bytes + mapped.spare_bytes,
                                taken_bytes + retained_bytes),
        .huge_bytes = mapped.bytes,
        .huge_blocks = mapped.blocks,
    };
    stats.mapped_bytes = stats.live_bytes + stats.cached_bytes + stats.page_bytes +
                         stats.retained_bytes + stats.released_bytes;
    return stats;
}

struct malloc_stats malloc_read_stats(void)
{
    return read_stats(bytes_in_other_caches());
}

size_t malloc_recent_live_bytes(void)
{
    /* Many times what it takes to read a thread's caches. */
    enum { NS_PER_THREAD = 10 * NS_PER_US };
    static __thread struct {
        int64_t until_ns;
        size_t bytes;
    } others;
    int64_t now_ns = os_clock_ns(CLOCK_MONOTONIC);
    if (now_ns >= others.until_ns) {
        others.bytes = bytes_in_other_caches();
        others.until_ns = now_ns + (int64_t)minus(registry_threads(), 1) * NS_PER_THREAD;
    }
    return read_stats(others.bytes).live_bytes;
}

READS_UNLOCKED struct malloc_traffic malloc_read_traffic(void)
{
    return traffic;
}

struct residency {
    size_t stride_chunks, chunks_seen, bytes;
};

static void add_resident(uintptr_t start, uintptr_t end, void *context)
{
    struct residency *residency = context;
    size_t stride = residency->stride_chunks;
    size_t chunks = align_up(end - start, CHUNK_BYTES) / CHUNK_BYTES;
    for (size_t chunk = (stride - residency->chunks_seen % stride) % stride; chunk < chunks;
         chunk += stride) {
        uintptr_t from = start + chunk * CHUNK_BYTES;
        residency->bytes += stride * residency_of_range(from, size_min(CHUNK_BYTES, end - from));
    }
    residency->chunks_seen += chunks;
}

/* Every dump asks, so the cost must not follow the size of the heap. An odd stride does not fall
 * into step with blocks whose size is a power of two. */
size_t malloc_resident_bytes(void)
{
    size_t mapped_bytes = region_mapped_bytes() + mapped_block_totals().bytes;
    struct residency residency = {.stride_chunks = (mapped_bytes / RESIDENT_EXACT_BYTES + 1) | 1};
    page_heap_each_mapping(add_resident, &residency);
    return residency.bytes;
}

size_t malloc_thread_cache_bytes(void)
{
    return current_heap == &no_heap ? 0 : cache_bytes(current_heap);
}

void malloc_flush_thread_cache(void)
{
    struct heap *heap = current_heap;
    if (heap == &no_heap || locks_state.held || !gate_enter(heap))
        return;
    cache_flush_all(heap);
    gate_leave(heap);
}

size_t malloc_release_memory(void)
{
    return locks_state.held ? 0 : reclaim_all();
}

/* For work inside calls that a handler may jump out of, such as poll and fork. */
static NOINLINE void run_past_handlers(void (*work)(void))
{
    bool blocks = tasks_is_alone();
    uint64_t mask = blocks ? os_signal_block_handlers() : 0;
    work();
    if (blocks)
        os_signal_mask(SIG_SETMASK, mask);
}

static void release_unused(void)
{
    reclaim_unused(NULL, os_clock_ns(CLOCK_MONOTONIC_COARSE));
}

void malloc_release_unused(void)
{
    /* An event loop calls this after each wait, and looking for work takes a microsecond. */
    enum { LOOK_GAP_MS = 10 };
    static _Atomic int64_t next_look_ns;
    int64_t now_ns = os_clock_ns(CLOCK_MONOTONIC_COARSE);
    if (reclaim_is_due(now_ns) && period_take(&next_look_ns, now_ns, LOOK_GAP_MS * NS_PER_MS) &&
        malloc_has_unused())
        run_past_handlers(release_unused);
}

bool malloc_has_unused(void)
{
    return !locks_state.held && !locks_state.freezes && reclaim_has_work();
}

bool malloc_has_surplus(enum malloc_surplus surplus)
{
    return retention_is_surplus(surplus, purge_retained_bytes(), page_heap_taken_bytes());
}

static void release_surplus(void)
{
    if (!gate_enter(NULL))
        return;
    page_heap_release();
    gate_leave(NULL);
}

void malloc_release_surplus(enum malloc_surplus surplus)
{
    if (malloc_has_surplus(surplus) && !locks_state.held && !locks_state.freezes)
        run_past_handlers(release_surplus);
}

void malloc_set_tended(bool is_tended)
{
    page_heap_set_tended(is_tended);
}

void malloc_join_mappings(void)
{
    region_join_mappings();
}

void malloc_set_retention(enum malloc_retention retention)
{
    page_heap_set_retention(retention);
}

size_t malloc_rounded_size(size_t size, size_t alignment)
{
    if ((size | alignment) >= MAX_REQUEST_BYTES)
        return 0;
    size_t size_class = size_class_aligned(size, size_max(alignment, MIN_ALIGNMENT));
    return size_class != NO_CLASS ? size_class_bytes[size_class]
                                  : large_usable_bytes(size, alignment);
}

bool malloc_owns(const void *pointer)
{
    const struct span *span = page_map_find((uintptr_t)pointer);
    return span && (span->kind == SPAN_PAGE ||
                    (span->kind == SPAN_LARGE && span->first_block == (uintptr_t)pointer));
}

void malloc_each_thread(void (*visit)(int id, void *context), void *context)
{
    for (const struct heap *heap = registry_first(); heap; heap = heap->next) {
        int id = atomic_load_explicit(&heap->thread_id, memory_order_relaxed);
        if (id)
            visit(id, context);
    }
}

bool malloc_is_interrupted(void)
{
    return locks_state.held || gate_is_abandoned;
}

static bool freeze(bool is_patient)
{
    if (!locks_state.freezes && !gate_pass(NULL, is_patient))
        return false;
    locks_state.held += locks_state.freezes != 0;
    if (!locks_state.freezes) {
        for (struct heap *heap = registry_first(); heap; heap = heap->next)
            lock_acquire(&heap->gate);
        lock_acquire(registry_lock());
        for (struct arena *arena = arena_first(); arena; arena = arena->next)
            lock_acquire(&arena->lock);
        lock_acquire(page_heap_lock());
        lock_acquire(records_lock());
    }
    locks_state.freezes++;
    locks_state.held--;
    /* A survey would take them for leaks. */
    release_deferred();
    return true;
}

void malloc_freeze(void)
{
    freeze(true);
}

bool malloc_try_freeze(void)
{
    return freeze(false);
}

void malloc_thaw(void)
{
    locks_state.held++;
    if (!--locks_state.freezes) {
        lock_release(records_lock());
        lock_release(page_heap_lock());
        for (struct arena *arena = arena_first(); arena; arena = arena->next)
            lock_release(&arena->lock);
        lock_release(registry_lock());
        for (struct heap *heap = registry_first(); heap; heap = heap->next)
            lock_release(&heap->gate);
        lock_release(&no_heap.gate);
    }
    locks_state.held--;
}

void malloc_before_fork(void)
{
    static unsigned forks;
    libc_heap_prepare(); /* for threads that libc has started on its own */
    malloc_freeze();
    atomic_store(&gate_pending_fork, ++forks ?: ++forks);
}

void malloc_after_fork_in_parent(void)
{
    atomic_store(&gate_pending_fork, 0);
    release_deferred();
    malloc_thaw();
}

void malloc_after_fork_in_child(void)
{
    registry_detach_others();
    malloc_after_fork_in_parent();
}

static bool any_lock_is_held(void)
{
    bool is_held = lock_is_held(&no_heap.gate) || lock_is_held(registry_lock()) ||
                   lock_is_held(page_heap_lock()) || lock_is_held(records_lock());
    for (struct heap *heap = registry_first(); heap; heap = heap->next)
        is_held |= lock_is_held(&heap->gate);
    for (struct arena *arena = arena_first(); arena; arena = arena->next)
        is_held |= lock_is_held(&arena->lock);
    return is_held;
}

void malloc_after_raw_fork_in_child(void)
{
    if (locks_state.held || locks_state.freezes)
        return;
    if (!any_lock_is_held()) {
        registry_detach_others();
        return;
    }
    /* From now on this thread counts as interrupted. New ones get no heap, and defer their frees.
     */
    locks_state.held++;
    lock_try(&no_heap.gate);
    gate_is_abandoned = true;
    atomic_store(&gate_pending_fork, 1);
}
