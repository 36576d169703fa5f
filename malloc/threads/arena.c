#include "malloc/threads/arena.h"

#include "base/os/os.h"
#include "malloc/locks.h"
#include "malloc/records.h"

enum { LEAST_ARENAS = 8, ARENAS_PER_CPU = 4 };

atomic_bool arena_orphans[MAX_ARENAS];

/* Number 0. Its pages' keys are not 0, since no page is in bin 0. */
static struct arena common;

static struct {
    struct arena *_Atomic first;
    size_t count, most;
    atomic_size_t used;
} arenas = {.first = &common, .count = 1};

struct arena *arena_first(void)
{
    /* Pairs with create. */
    return atomic_load_explicit(&arenas.first, memory_order_acquire);
}

struct arena *arena_common(void)
{
    return &common;
}

size_t arena_count_used(void)
{
    return atomic_load_explicit(&arenas.used, memory_order_relaxed);
}

static struct arena *create(void)
{
    if (arenas.count > LEAST_ARENAS) {
        arenas.most = arenas.most ?: size_min(ARENAS_PER_CPU * os_cpu_count(), MAX_ARENAS - 2);
        if (arenas.count > arenas.most)
            return NULL;
    }
    struct arena *arena = records_take_permanent(sizeof *arena);
    if (!arena)
        return NULL;
    arena->key = arenas.count++ << PAGE_KEY_BIN_BITS;
    if (locks_state.freezes)
        lock_acquire(&arena->lock);
    arena->next = arena_first();
    /* Pairs with arena_first. */
    atomic_store_explicit(&arenas.first, arena, memory_order_release);
    return arena;
}

static void set_threads(struct arena *arena, size_t threads)
{
    atomic_fetch_add_explicit(&arenas.used, (size_t)!arena->threads - !threads,
                              memory_order_relaxed);
    arena->threads = threads;
    atomic_store_explicit(&arena_orphans[page_key_arena(arena->key)], !threads && arena != &common,
                          memory_order_relaxed);
}

struct arena *arena_join(struct arena *last)
{
    struct arena *best = last;
    for (struct arena *arena = arena_first(); arena != &common && (!best || best->threads);
         arena = arena->next) {
        if (!best || arena->threads < best->threads)
            best = arena;
    }
    if (!best || best->threads)
        best = create() ?: best ?: &common;
    set_threads(best, best->threads + 1);
    return best;
}

void arena_leave(struct arena *arena)
{
    set_threads(arena, arena->threads - 1);
}
