#include "malloc/threads/registry.h"

#include "base/os/tasks.h"
#include "base/os/timers.h"
#include "malloc/locks.h"
#include "malloc/pages/retention.h"
#include "malloc/records.h"

void *heap_no_blocks[1];

struct heap no_heap = {
    .tops[NO_CLASS] = heap_no_blocks + 1,
    .stops = CLOSED_PATHS,
    .fast_key = NO_FAST_KEY,
};
__thread struct heap *current_heap = &no_heap;

static struct {
    struct lock lock;
    struct heap *_Atomic first;
    struct heap *unused;
    atomic_size_t attached;
} registry;

static struct heap *create_heap(void)
{
    struct heap *heap = records_take_permanent(sizeof *heap);
    if (!heap)
        return NULL;
    heap_close_fast_paths(heap);
    for (size_t cache = 0; cache < CACHE_COUNT; cache++)
        heap_reset_cache(heap, cache);
    if (locks_state.freezes)
        lock_acquire(&heap->gate);
    heap->next = registry_first();
    /* Pairs with registry_first. */
    atomic_store_explicit(&registry.first, heap, memory_order_release);
    return heap;
}

static void add_unused(struct heap *heap)
{
    arena_leave(heap->arena);
    heap->has_thread = false;
    atomic_store_explicit(&heap->thread_id, 0, memory_order_relaxed);
    heap->next_unused = registry.unused;
    registry.unused = heap;
    atomic_fetch_sub_explicit(&registry.attached, 1, memory_order_relaxed);
}

struct heap *registry_attach(void)
{
    locks_acquire(&registry.lock);
    struct heap *heap = registry.unused;
    if (heap)
        registry.unused = heap->next_unused;
    else if ((heap = create_heap()))
        retention_note_new_heap();
    if (heap) {
        heap->sites.own_stack_bytes = 0;
        struct arena *arena = arena_join(heap->arena);
        if (arena != heap->arena)
            heap_close_fast_paths(heap);
        heap->arena = arena;
        heap->has_thread = true;
        if (!tasks_never_had_threads())
            atomic_store_explicit(&heap->thread_id, os_libc_thread_id(), memory_order_relaxed);
        atomic_fetch_add_explicit(&registry.attached, 1, memory_order_relaxed);
        current_heap = heap;
    }
    locks_release(&registry.lock);
    return heap;
}

void registry_detach(void)
{
    locks_acquire(&registry.lock);
    add_unused(current_heap);
    current_heap = &no_heap;
    locks_release(&registry.lock);
}

size_t registry_threads(void)
{
    return atomic_load_explicit(&registry.attached, memory_order_relaxed);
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

/* Their caches are left to a sweep: emptying them would cost every fork that only execs. */
void registry_detach_others(void)
{
    for (struct heap *heap = registry_first(); heap; heap = heap->next) {
        if (heap != current_heap && heap->has_thread)
            add_unused(heap);
    }
}
