#include "malloc/threads/registry.h"

#include "malloc/guard.h"
#include "malloc/pages/retention.h"
#include "malloc/records.h"

/* Under every cache that has no array yet: empty, and full too. */
static void *no_blocks[1];

struct heap no_heap = {
    .tops[NO_CLASS] = no_blocks + 1,
    .fast_classes = size_class_empty_table,
    .sampled_classes = size_class_empty_table,
    .fast_key = NO_FAST_KEY,
    .key = NO_FAST_KEY,
};
__thread struct heap *current_heap = &no_heap;
atomic_bool heap_is_orphan[MAX_HEAPS];

static struct {
    struct lock lock;
    struct heap *_Atomic first;
    struct heap *orphans;
    size_t count;
    atomic_size_t attached;
} registry;
static _Alignas(CACHE_LINE_BYTES) struct heap *_Atomic common_heap;

static void set_orphan(const struct heap *heap, bool orphan)
{
    atomic_store_explicit(&heap_is_orphan[page_key_heap(heap->key)], orphan, memory_order_relaxed);
}

static struct heap *create_heap(void)
{
    struct heap *heap =
        registry.count + 1 < MAX_HEAPS ? records_take_permanent(sizeof *heap) : NULL;
    if (!heap)
        return NULL;
    heap->key = ++registry.count << PAGE_KEY_BIN_BITS;
    heap->fast_classes = heap->sampled_classes = size_class_empty_table;
    heap->fast_key = NO_FAST_KEY;
    heap->plan_is_stale = true;
    for (size_t cache = 0; cache < CACHE_COUNT; cache++)
        heap->tops[cache] = heap->limits[cache] = heap->caches[cache].bottom = no_blocks + 1;
    if (guard_state.freezes)
        lock_acquire(&heap->lock);
    heap->next = registry_first();
    /* Pairs with registry_first. */
    atomic_store_explicit(&registry.first, heap, memory_order_release);
    return heap;
}

static void add_orphan(struct heap *heap)
{
    set_orphan(heap, true);
    heap->next_orphan = registry.orphans;
    registry.orphans = heap;
    atomic_fetch_sub_explicit(&registry.attached, 1, memory_order_relaxed);
}

struct heap *registry_attach(void)
{
    guard_acquire(&registry.lock);
    struct heap *heap = registry.orphans;
    if (heap)
        registry.orphans = heap->next_orphan;
    else if ((heap = create_heap()))
        retention_note_new_heap();
    if (heap) {
        set_orphan(heap, false);
        atomic_fetch_add_explicit(&registry.attached, 1, memory_order_relaxed);
        current_heap = heap;
    }
    guard_release(&registry.lock);
    return heap;
}

void registry_detach(void)
{
    guard_acquire(&registry.lock);
    add_orphan(current_heap);
    current_heap = &no_heap;
    guard_release(&registry.lock);
}

struct heap *registry_common_heap(void)
{
    /* Pairs with the store below. */
    struct heap *heap = atomic_load_explicit(&common_heap, memory_order_acquire);
    if (LIKELY(heap))
        return heap;
    guard_acquire(&registry.lock);
    heap = common_heap ?: create_heap();
    atomic_store_explicit(&common_heap, heap, memory_order_release);
    guard_release(&registry.lock);
    return heap;
}

size_t registry_threads(void)
{
    return atomic_load_explicit(&registry.attached, memory_order_relaxed);
}

size_t registry_share(size_t total, size_t least, size_t most)
{
    return size_min(most, size_max(least, total / size_max(1, registry_threads())));
}

struct heap *registry_first(void)
{
    /* Pairs with create_heap. */
    return atomic_load_explicit(&registry.first, memory_order_acquire);
}

struct lock *registry_lock(void)
{
    return &registry.lock;
}

/* Their caches stay as they are: emptying them would cost every fork that only execs. */
void registry_orphan_others(void)
{
    for (struct heap *heap = registry_first(); heap; heap = heap->next)
        if (heap != current_heap && heap != common_heap && !registry_is_orphan(heap->key))
            add_orphan(heap);
}
