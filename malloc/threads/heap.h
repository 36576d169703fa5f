/* A heap: the caches of one thread. When the thread ends, the heap waits for another.
 *
 * The fast paths use them with no lock. All else needs the heap's gate: see gate.h. */
#pragma once

#include "malloc/observer.h"
#include "malloc/site_cache.h"
#include "malloc/threads/arena.h"

enum {
    /* Blocks of other arenas wait in outboxes, which are caches too, chosen by arena number. */
    OUTBOX_COUNT = 8,
    CACHE_COUNT = BIN_COUNT + OUTBOX_COUNT,
};

/* Matches no page. */
#define NO_FAST_KEY ((page_key)1 << 31)
/* Nor does this. The heap's own thread sets it, while the observer watches its frees. */
#define WATCHED_FAST_KEY (NO_FAST_KEY | NO_FAST_KEY >> 1)

/* Reasons for a fast path to give up. They are bits of one byte, so that one test does for all, and
 * no block's address waits for it to be read. */
enum heap_stop {
    STOP_SWEPT = 1, /* see sweep.h */
    STOP_PLAIN_PATH = 2,
    STOP_SAMPLED_PATH = 4,
    CLOSED_PATHS = STOP_PLAIN_PATH | STOP_SAMPLED_PATH,
};

/* A cache is a stack of pointers above a NULL. Its top and limit are kept apart, in arrays that the
 * fast paths index directly. */
struct cache {
    void **array;
    void **bottom;   /* just above the NULL, unless a sweep has raised it */
    uint8_t order;   /* the array holds 2^order pointers; 0 before it exists */
    bool was_missed; /* since the last tidying */
    int32_t streak;  /* blocks refilled since the last overflow or, negated, the reverse */
};

/* The byte countdown runs to the nearer of the next sample and the next allocation step. */
struct countdown_plan {
    const struct malloc_observer *observer;
    bool samples_all, has_sited_path;
    uint8_t slack_bytes; /* after a sampled block */
    uint32_t rate;
    size_t armed_bytes;
    int64_t sample_bytes;
    int64_t step_bytes;
};

/* Samples come so seldom that a batch of blocks for them would mostly go back unused, and that two
 * threads' samples will hardly meet in a cache line. */
static inline bool plan_is_sparse(const struct countdown_plan *plan)
{
    return !plan->samples_all && plan->sample_bytes > (int64_t)(16 * KIB);
}

/* What a thread uses of no_heap comes first, within one kernel page. */
struct heap {
    /* At most CLASS_TABLE_MAX_BYTES. While sites are kept the second one runs, and the first stays
     * at 0, so that malloc leaves its plain path at the first test. */
    size_t countdown_bytes, sited_countdown_bytes;
    /* Any thread closes the fast paths by setting CLOSED_PATHS and NO_FAST_KEY. */
    _Atomic uint8_t stops;
    _Atomic page_key fast_key;
    size_t outbox_bytes, outbox_limit_bytes;
    _Atomic size_t sited_limit_bytes; /* 0 closes the fast path of sites.h */
    struct site_cache sites;

    struct lock gate;
    atomic_uint active_sweep;
    atomic_size_t allowance_bytes; /* what its caches may hold: see sweep.h */
    struct arena *arena;

    void **tops[CACHE_COUNT];
    void **limits[CACHE_COUNT];
    /* Mostly the block on top, which this gives one load sooner. After a refill or a flush it is
     * wrong until the next push or pop. */
    void *hints[CACHE_COUNT];
    struct cache caches[CACHE_COUNT];
    ptrdiff_t colour_room_bytes; /* of the large blocks that it took, less those that it gave */
    int64_t next_tidy_ns;
    atomic_bool plan_is_stale;
    struct countdown_plan plan;
    uint64_t clock_bytes; /* up to where the countdown was armed */

    bool has_thread;
    atomic_int thread_id; /* 0 for none, and for the first; out of date after a fork */
    struct heap *next, *next_unused;
};

/* Under every cache that has no array: empty, and full too. */
extern HIDDEN void *heap_no_blocks[1];

static inline void heap_reset_cache(struct heap *heap, size_t index)
{
    heap->caches[index] = (struct cache){.bottom = heap_no_blocks + 1};
    heap->tops[index] = heap->limits[index] = heap_no_blocks + 1;
}

ALWAYS_INLINE bool heap_is_stopped(const struct heap *heap, unsigned stops)
{
    return atomic_load_explicit(&heap->stops, memory_order_relaxed) & stops;
}

static inline void heap_set_stops(struct heap *heap, unsigned stops)
{
    atomic_fetch_or_explicit(&heap->stops, stops, memory_order_relaxed);
}

static inline void heap_clear_stops(struct heap *heap, unsigned stops)
{
    atomic_fetch_and_explicit(&heap->stops, ~stops, memory_order_relaxed);
}

/* Its thread opens them again on its next slow path. Needs the heap's gate or the registry's lock.
 */
static inline void heap_close_fast_paths(struct heap *heap)
{
    atomic_store_explicit(&heap->plan_is_stale, true, memory_order_relaxed);
    heap_set_stops(heap, CLOSED_PATHS);
    atomic_store_explicit(&heap->fast_key, NO_FAST_KEY, memory_order_relaxed);
    atomic_store_explicit(&heap->sited_limit_bytes, 0, memory_order_relaxed);
}
