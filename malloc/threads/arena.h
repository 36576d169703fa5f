/* An arena: a set of pages behind one lock, so that any thread can return a batch of blocks to
 * them. Each thread takes its blocks from one arena. With many threads several share one, or each
 * thread's few live blocks would pin pages of their own. Any thread. */
#pragma once

#include "base/lock.h"
#include "malloc/pages/page_map.h"
#include "malloc/size_class.h"

enum { SPARE_MAX_UNITS = 65 /* a mebibyte and its colour */, MAX_ARENAS = 1024 };

struct page_bin {
    struct span *open_pages; /* those with a free block, the next to be used first */
    size_t blocks;
    size_t free_blocks;
    size_t returned_blocks; /* ever */
};

static inline size_t page_bin_taken_blocks(struct page_bin bin)
{
    return bin.blocks - size_min(bin.blocks, bin.free_blocks);
}

/* What trim.c remembers of a bin from one look to the next. */
struct bin_trim {
    size_t taken_blocks, returned_blocks;
    size_t examined_blocks; /* the returned blocks whose pages have had their chance */
    size_t refilled_blocks; /* of trimmed pages that were used again; halved by each trim */
    unsigned quiet_looks;   /* in a row, and counting only those that time brought */
};

struct arena {
    _Alignas(CACHE_LINE_BYTES) struct lock lock;
    page_key key;   /* of its pages in bin 0 */
    uint16_t looks; /* by trim.c; wraps around */
    size_t page_bytes;
    size_t spare_bytes;
    size_t threads; /* under the registry's lock */
    struct arena *next;
    struct span *spares[SPARE_MAX_UNITS + 1]; /* by length */
    struct page_bin bins[BIN_COUNT];

    struct bin_trim trims[BIN_COUNT];
};

/* By arena number: no thread uses this arena, so any may take its pages over. */
extern HIDDEN atomic_bool arena_orphans[MAX_ARENAS];

static inline bool arena_is_orphan(page_key key)
{
    return atomic_load_explicit(&arena_orphans[page_key_arena(key)], memory_order_relaxed);
}

/* Arenas are never freed, so following `next` from here needs no lock. */
struct arena *arena_first(void);

/* For threads without a heap, and for occasional samples. No thread joins it, yet it is no orphan.
 */
struct arena *arena_common(void);

/* How many arenas have a thread. */
size_t arena_count_used(void);

/* These two need the registry's lock. Joining gives the arena with the fewest threads, and among
 * equals `last`, which may be NULL. */
struct arena *arena_join(struct arena *last);
void arena_leave(struct arena *arena);
