#include "malloc/threads/cache.h"

#include "malloc/check.h"
#include "malloc/locks.h"
#include "malloc/records.h"
#include "malloc/threads/page.h"
#include "malloc/threads/spares.h"
#include "malloc/threads/sweep.h"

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

#define FIRST_OUTBOX_BYTES (16 * KIB)
#define MOST_OUTBOX_BYTES (256 * KIB)

/* Freeing this much of a bin with no refill between means that the heap is shrinking. */
#define SHRINKING_BYTES (1 * MIB)

/* Blocks that lie this far apart are each in a page of their own. If their thread goes to sleep
 * while others free the rest, each pins that page until a sweep, so only a few are kept. */
#define SCATTERED_BYTES (32 * MIB)
enum { SCATTERED_STREAK_BLOCKS = 512, SCATTERED_CACHE_BLOCKS = 7, SCATTERED_OUTBOX_BLOCKS = 31 };

static unsigned order_for(struct cache_size size, size_t block_bytes)
{
    size_t blocks = size_min(size.blocks, size.bytes / block_bytes);
    return log2_floor(size_max(blocks, 1U << MIN_ORDER));
}

static size_t capacity_of(unsigned order)
{
    return ((size_t)1 << order) - 1;
}

/* The cache is empty. It stays as it is when out of memory. */
static bool replace_array(struct heap *heap, size_t index, unsigned order)
{
    struct cache *cache = &heap->caches[index];
    void **array = records_take_array(order);
    if (!array)
        return false;
    array[0] = NULL;
    if (cache->order)
        records_give_array(cache->array, cache->order);
    cache->array = array;
    cache->order = order;
    heap->tops[index] = cache->bottom = array + 1;
    heap->limits[index] = cache->bottom + capacity_of(order);
    return true;
}

static void grow(struct heap *heap, size_t bin, unsigned order, enum allowance_need need)
{
    size_t bytes =
        (capacity_of(order) - capacity_of(heap->caches[bin].order)) * bin_block_bytes(bin);
    if (sweep_take_allowance(heap, bytes, need) && !replace_array(heap, bin, order))
        sweep_give_allowance(heap, bytes);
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
    if (!cache->order)
        grow(heap, bin, order_for(FIRST_SIZE, block_bytes), ALLOWANCE_BASIC);
    else if ((size_t)2 << cache->order <= MODEST_SIZE.blocks && 2 * bytes <= MODEST_SIZE.bytes)
        grow(heap, bin, cache->order + 1, ALLOWANCE_BASIC);
    else if (has_turned && may_grow_large(heap, bin) &&
             cache->order < order_for(MAX_SIZE, block_bytes) &&
             swing <= size_min(MAX_SIZE.blocks, MAX_SIZE.bytes / block_bytes))
        grow(heap, bin, cache->order + 1, ALLOWANCE_EXTRA);
}

static void extend_streak(struct cache *cache, int32_t blocks)
{
    if (abs(cache->streak) < INT32_MAX / 2)
        cache->streak += blocks;
}

static void flush(struct heap *heap, size_t index)
{
    page_return_blocks(heap->caches[index].bottom, heap->tops[index]);
    heap->tops[index] = heap->caches[index].bottom;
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
    if (UNLIKELY(heap->tops[bin] != cache->bottom))
        return cache_try_pop(heap, bin);
    adapt(heap, bin, cache->streak < 0);
    if (!cache->order)
        return uncached_take(heap->arena, bin, &(bool){false});
    locks_acquire(&heap->arena->lock);
    size_t count =
        page_take_blocks(heap->arena, bin, cache->bottom, (capacity_of(cache->order) + 1) / 2);
    locks_release(&heap->arena->lock);
    heap->limits[bin] = cache->bottom + capacity_of(cache->order);
    heap->tops[bin] = cache->bottom + count;
    extend_streak(cache, (int32_t)count);
    /* Another core may have used them last. Fetching several at once overlaps the waits. */
    for (size_t next = 1; next <= size_min(count, PREFETCHED_BLOCKS); next++)
        arch_prefetch_for_write(cache->bottom[count - next]);
    return cache_try_pop(heap, bin);
}

/* Each cached block may pin a page. So while the heap shrinks, the cache holds no more than half of
 * the blocks that are still out, and none at the end. */
static READS_UNLOCKED void limit_while_shrinking(struct heap *heap, size_t bin, size_t most_blocks)
{
    struct cache *cache = &heap->caches[bin];
    size_t blocks = size_min(page_bin_taken_blocks(heap->arena->bins[bin]) / 2, most_blocks);
    heap->limits[bin] = cache->bottom + size_min(blocks, capacity_of(cache->order));
}

static void refuse_if_on_top(const struct heap *heap, size_t index, const void *block)
{
    if (heap->tops[index][-1] == block)
        malloc_fail_free(BAD_FREE_DOUBLE, block);
}

void cache_overflow(struct heap *heap, size_t bin, void *block)
{
    struct cache *cache = &heap->caches[bin];
    if (cache_try_push(heap, bin, block))
        return;
    refuse_if_on_top(heap, bin, block);
    int32_t count = (int32_t)(heap->tops[bin] - cache->bottom);
    bool keeps_few = -cache->streak >= SCATTERED_STREAK_BLOCKS && arena_count_used() > 1 &&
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

void cache_outbox_overflow(struct heap *heap, page_key key, void *block)
{
    size_t outbox = cache_outbox(key), block_bytes = bin_block_bytes(page_key_bin(key));
    if (cache_try_send_home(heap, key, block_bytes, block))
        return;
    refuse_if_on_top(heap, outbox, block);
    struct cache *cache = &heap->caches[outbox];
    bool keeps_few = is_scattered(heap, outbox);
    if (heap->outbox_bytes + block_bytes > heap->outbox_limit_bytes) {
        for (size_t index = BIN_COUNT; index < CACHE_COUNT; index++) {
            if (heap->tops[index] != heap->caches[index].bottom)
                flush(heap, index);
        }
        heap->outbox_bytes = 0;
        size_t more_bytes = heap->outbox_limit_bytes ?: FIRST_OUTBOX_BYTES;
        if (heap->outbox_limit_bytes < MOST_OUTBOX_BYTES &&
            sweep_take_allowance(heap, more_bytes, ALLOWANCE_BASIC))
            heap->outbox_limit_bytes += more_bytes;
    } else {
        flush(heap, outbox);
    }
    if (cache->order || (heap->outbox_limit_bytes && replace_array(heap, outbox, OUTBOX_ORDER)))
        heap->limits[outbox] =
            cache->bottom + (keeps_few ? SCATTERED_OUTBOX_BLOCKS : capacity_of(cache->order));
    if (!cache_try_send_home(heap, key, block_bytes, block))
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
            replace_array(heap, bin, cache->order - 1))
            sweep_give_allowance(heap, block_bytes << cache->order);
        cache->was_missed = false;
    }
}

READS_UNLOCKED size_t cache_bytes(const struct heap *heap)
{
    size_t bytes = 0;
    for (size_t index = 0; index < CACHE_COUNT; index++) {
        const struct cache cache = heap->caches[index];
        size_t count = (size_t)(heap->tops[index] - cache.bottom);
        if (count > capacity_of(cache.order))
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

void *uncached_take(struct arena *arena, size_t bin, bool *is_zero)
{
    locks_acquire(&arena->lock);
    void *block = page_take_block(arena, bin, is_zero);
    spares_trim_and_unlock(arena);
    return block;
}

void uncached_give(void *block)
{
    void *blocks[] = {NULL, block};
    page_return_blocks(blocks + 1, blocks + COUNT_OF(blocks));
}
