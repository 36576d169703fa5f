/* A heap: the pages and caches of one thread. When the thread ends, the heap waits for another.
 *
 * The caches are the thread's alone, so its fast paths take no lock. The pages are behind the
 * heap's lock, so any thread can return a batch of blocks to them, even while their owner sleeps.
 */
#pragma once

#include "base/lock.h"
#include "malloc/observer.h"
#include "malloc/pages/page_map.h"
#include "malloc/site_cache.h"
#include "malloc/size_class.h"

enum {
    /* Blocks of other heaps wait in outboxes, which are caches too, chosen by heap number. */
    OUTBOX_COUNT = 8,
    CACHE_COUNT = BIN_COUNT + OUTBOX_COUNT,
    SPARE_MAX_UNITS = 64,
};

/* Matches no page. */
#define NO_FAST_KEY ((page_key)1 << 31)

/* A cache is a stack of pointers above a NULL. Its top and limit are kept apart, in arrays that the
 * fast paths index directly. */
struct cache {
    void **bottom;
    uint8_t order;   /* the array holds 2^order pointers; 0 before it exists */
    bool was_missed; /* since the last tidying */
    int32_t streak;  /* blocks refilled since the last overflow or, negated, the reverse */
};

struct page_bin {
    struct span *open_pages; /* those with a free block, oldest first */
    size_t blocks;
    size_t free_blocks;
};

static inline size_t page_bin_taken_blocks(struct page_bin bin)
{
    return bin.blocks - size_min(bin.blocks, bin.free_blocks);
}

/* The byte countdown runs to the nearer of the next sample and the next tick. */
struct countdown_plan {
    const struct malloc_observer *observer;
    bool samples_all;
    uint8_t slack_bytes; /* after a sampled block */
    uint32_t rate;
    size_t armed_bytes;
    int64_t sample_bytes;
    int64_t tick_bytes;
};

/* Samples come so seldom that a batch of blocks for them would mostly go back unused, and that two
 * threads' samples will hardly meet in a cache line. */
static inline bool plan_is_sparse(const struct countdown_plan *plan)
{
    return !plan->samples_all && plan->sample_bytes > (int64_t)(16 * KIB);
}

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): other threads write from `lock` on. */
struct heap {
    void **tops[CACHE_COUNT];
    void **limits[CACHE_COUNT];
    size_t countdown_bytes; /* at most CLASS_TABLE_MAX_BYTES */
    /* Any thread closes the fast paths by setting these to the empty table and NO_FAST_KEY. */
    const uint8_t *_Atomic fast_classes;
    const uint8_t *_Atomic sampled_classes;
    _Atomic page_key fast_key;
    page_key key; /* of its pages in bin 0 */
    size_t outbox_bytes;
    _Atomic size_t sited_limit_bytes; /* 0 closes the fast path of sites.h */
    struct site_cache sites;

    struct cache caches[CACHE_COUNT];
    size_t grown_cache_bytes;
    int64_t next_tidy_ns;
    atomic_bool plan_is_stale;
    struct countdown_plan plan;

    _Alignas(CACHE_LINE_BYTES) struct lock lock;
    size_t page_bytes;
    size_t spare_bytes;
    struct page_bin bins[BIN_COUNT];
    struct span *spares[SPARE_MAX_UNITS + 1]; /* by length */

    struct heap *next, *next_orphan;
};
