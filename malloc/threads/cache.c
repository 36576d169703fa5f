#include "malloc/threads/cache.h"

#include "malloc/guard.h"
#include "malloc/records.h"
#include "malloc/threads/page.h"
#include "malloc/threads/registry.h"
#include "malloc/threads/spares.h"

#include <stdlib.h>

/* A cache starts small. Any misses grow it to a modest size, enough to spread the cost of a batch.
 * It grows further only while the program swings to and fro over a range that it could hold. */
struct cache_size {
    size_t blocks, bytes;
};
static const struct cache_size FIRST_SIZE = {32, 4 * KIB};
static const struct cache_size MODEST_SIZE = {256, 32 * KIB};
static const struct cache_size MAX_SIZE = {4096, 512 * KIB};

enum { MIN_ORDER = 2, OUTBOX_ORDER = 8, PREFETCHED_BLOCKS = 24 };

/* Of each sampled bin, for the next thread. */
#define BEQUEATHED_BYTES (2 * KIB)

/* For growth past the modest size. */
#define ALL_GROWN_BYTES (32 * MIB)
#define LEAST_GROWN_BYTES (256 * KIB)
#define MOST_GROWN_BYTES (4 * MIB)

/* Freeing this much of a bin with no refill between means that the heap is shrinking. */
#define SHRINKING_BYTES (1 * MIB)

/* Blocks that lie this far apart are each in a page of their own. If their thread goes to sleep
 * while others free the rest, each pins that page, so only a few are kept. */
#define SCATTERED_BYTES (32 * MIB)
enum { SCATTERED_STREAK_BLOCKS = 512, SCATTERED_CACHE_BLOCKS = 7, SCATTERED_OUTBOX_BLOCKS = 31 };

static unsigned order_for(struct cache_size size, size_t block_bytes)
{
    size_t blocks = size_min(size.blocks, size.bytes / block_bytes);
    return log2_floor(size_max(blocks, 1U << MIN_ORDER));
}

static size_t capacity_of(const struct cache *cache)
{
    return ((size_t)1 << cache->order) - 1;
}

/* The cache is empty. It stays as it is when out of memory. */
static bool resize(struct heap *heap, size_t index, unsigned order)
{
    struct cache *cache = &heap->caches[index];
    void **array = records_take_array(order);
    if (!array)
        return false;
    array[0] = NULL;
    /* Under the lock, so that a frozen heap never has half of this. */
    guard_acquire(&heap->lock);
    if (cache->order)
        records_give_array(cache->bottom - 1, cache->order);
    cache->order = order;
    heap->tops[index] = cache->bottom = array + 1;
    heap->limits[index] = cache->bottom + capacity_of(cache);
    guard_release(&heap->lock);
    return true;
}

/* A profiler samples densely at first. Its caches would use up the allowance of the plain ones. */
static bool may_grow_large(const struct heap *heap, size_t bin)
{
    return !bin_is_sampled(bin) || heap->plan.samples_all;
}

/* The cache is empty, after a miss. */
static void adapt(struct heap *heap, size_t bin, bool has_turned)
{
    struct cache *cache = &heap->caches[bin];
    size_t block_bytes = bin_block_bytes(bin), bytes = block_bytes << cache->order;
    size_t swing = (size_t)abs(cache->streak);
    cache->was_missed = true;
    if (has_turned)
        cache->streak = 0;
    if (!cache->order) {
        resize(heap, bin, order_for(FIRST_SIZE, block_bytes));
    } else if ((size_t)2 << cache->order <= MODEST_SIZE.blocks && 2 * bytes <= MODEST_SIZE.bytes) {
        resize(heap, bin, cache->order + 1);
    } else if (has_turned && may_grow_large(heap, bin) &&
               cache->order < order_for(MAX_SIZE, block_bytes) &&
               swing <= size_min(MAX_SIZE.blocks, MAX_SIZE.bytes / block_bytes)) {
        size_t share = registry_share(ALL_GROWN_BYTES, LEAST_GROWN_BYTES, MOST_GROWN_BYTES);
        if (heap->grown_cache_bytes + bytes <= share && resize(heap, bin, cache->order + 1))
            heap->grown_cache_bytes += bytes;
    }
}

static void extend_streak(struct cache *cache, int32_t blocks)
{
    if (abs(cache->streak) < INT32_MAX / 2)
        cache->streak += blocks;
}

static void flush(struct heap *heap, size_t index)
{
    page_return_blocks(heap->caches[index].bottom, &heap->tops[index]);
}

/* Judges by the last few blocks. One leap between regions does not count. */
static bool is_scattered(const struct heap *heap, size_t index)
{
    enum { GAPS = 6, LEAST_WIDE_GAPS = 2 };
    void *const *top = heap->tops[index];
    if (top - heap->caches[index].bottom <= GAPS)
        return false;
    int wide_gaps = 0;
    for (void *const *slot = top - GAPS; slot < top; slot++)
        wide_gaps += (size_t)labs((intptr_t)slot[0] - (intptr_t)slot[-1]) > SCATTERED_BYTES;
    return wide_gaps >= LEAST_WIDE_GAPS;
}

void *cache_refill(struct heap *heap, size_t bin)
{
    struct cache *cache = &heap->caches[bin];
    adapt(heap, bin, cache->streak < 0);
    if (!cache->order)
        return NULL;
    guard_acquire(&heap->lock);
    size_t count = page_take_blocks(heap, bin, cache->bottom, (capacity_of(cache) + 1) / 2);
    heap->limits[bin] = cache->bottom + capacity_of(cache);
    heap->tops[bin] = cache->bottom + count;
    guard_release(&heap->lock);
    extend_streak(cache, (int32_t)count);
    /* Another core may have used them last. Fetching several at once overlaps the waits. */
    for (size_t next = 1; next <= size_min(count, PREFETCHED_BLOCKS); next++)
        arch_prefetch_for_write(cache->bottom[count - next]);
    return cache_try_pop(heap, bin);
}

/* Each cached block may pin a page. So while the heap shrinks, the cache holds no more than half of
 * the blocks that are still out, and none at the end. */
static void limit_while_shrinking(struct heap *heap, size_t bin, size_t most_blocks)
{
    struct cache *cache = &heap->caches[bin];
    guard_acquire(&heap->lock);
    size_t blocks = size_min(page_bin_taken_blocks(heap->bins[bin]) / 2, most_blocks);
    heap->limits[bin] = cache->bottom + size_min(blocks, capacity_of(cache));
    guard_release(&heap->lock);
}

void cache_overflow(struct heap *heap, size_t bin, void *block)
{
    struct cache *cache = &heap->caches[bin];
    int32_t count = (int32_t)(heap->tops[bin] - cache->bottom);
    bool keeps_few = -cache->streak >= SCATTERED_STREAK_BLOCKS && registry_threads() > 1 &&
                     is_scattered(heap, bin);
    flush(heap, bin);
    adapt(heap, bin, cache->streak > 0);
    extend_streak(cache, -count);
    /* Occasional samples have few pages to pin, and no refill would lift their limit. */
    if (!(bin_is_sampled(bin) && plan_is_sparse(&heap->plan)) &&
        (keeps_few || (size_t)-cache->streak * bin_block_bytes(bin) >= SHRINKING_BYTES))
        limit_while_shrinking(heap, bin, keeps_few ? SCATTERED_CACHE_BLOCKS : MODEST_SIZE.blocks);
    if (!cache_try_push(heap, bin, block))
        uncached_give(block);
}

void cache_outbox_overflow(struct heap *heap, size_t outbox, void *block)
{
    struct cache *cache = &heap->caches[outbox];
    bool keeps_few = is_scattered(heap, outbox);
    if (heap->outbox_bytes > OUTBOX_MAX_BYTES) {
        for (size_t index = BIN_COUNT; index < CACHE_COUNT; index++)
            flush(heap, index);
        heap->outbox_bytes = 0;
    }
    flush(heap, outbox);
    if (cache->order || resize(heap, outbox, OUTBOX_ORDER))
        heap->limits[outbox] =
            cache->bottom + (keeps_few ? SCATTERED_OUTBOX_BLOCKS : capacity_of(cache));
    if (!cache_try_push(heap, outbox, block))
        uncached_give(block);
}

static bool holds_few_samples(const struct heap *heap, size_t index)
{
    return index < BIN_COUNT && bin_is_sampled(index) &&
           (size_t)(heap->tops[index] - heap->caches[index].bottom) * bin_block_bytes(index) <=
               BEQUEATHED_BYTES;
}

static void flush_and_release(struct heap *heap, bool keeps_few_samples)
{
    for (size_t index = 0; index < CACHE_COUNT; index++) {
        if (heap->tops[index] != heap->caches[index].bottom &&
            !(keeps_few_samples && holds_few_samples(heap, index)))
            flush(heap, index);
    }
    heap->outbox_bytes = 0;
    spares_release(heap);
}

void cache_flush_all(struct heap *heap)
{
    flush_and_release(heap, false);
}

void cache_flush_for_next_thread(struct heap *heap)
{
    flush_and_release(heap, plan_is_sparse(&heap->plan));
}

void cache_tidy(struct heap *heap)
{
    cache_flush_all(heap);
    for (size_t bin = 0; bin < BIN_COUNT; bin++) {
        struct cache *cache = &heap->caches[bin];
        size_t block_bytes = bin_block_bytes(bin);
        if (cache->order && !cache->was_missed &&
            cache->order > order_for(MODEST_SIZE, block_bytes) &&
            resize(heap, bin, cache->order - 1))
            heap->grown_cache_bytes -= block_bytes << cache->order;
        cache->was_missed = false;
    }
}

READS_UNLOCKED size_t cache_bytes(const struct heap *heap)
{
    size_t bytes = 0;
    for (size_t index = 0; index < CACHE_COUNT; index++) {
        const struct cache cache = heap->caches[index];
        size_t count = (size_t)(heap->tops[index] - cache.bottom);
        if (count > capacity_of(&cache))
            continue; /* it is being resized */
        if (index < BIN_COUNT) {
            bytes += count * bin_block_bytes(index);
            continue;
        }
        while (count--)
            bytes += bin_block_bytes(page_key_bin(page_map_key((uintptr_t)cache.bottom[count])));
    }
    return bytes;
}

void *uncached_take(size_t bin)
{
    struct heap *heap = registry_common_heap();
    void *block = NULL;
    if (heap) {
        guard_acquire(&heap->lock);
        page_take_blocks(heap, bin, &block, 1);
        spares_trim_and_unlock(heap);
    }
    return block;
}

void uncached_give(void *block)
{
    void *blocks[] = {NULL, block};
    void **top = blocks + COUNT_OF(blocks);
    page_return_blocks(blocks + 1, &top);
}
