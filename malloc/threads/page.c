#include "malloc/threads/page.h"

#include "malloc/check.h"
#include "malloc/locks.h"
#include "malloc/threads/spares.h"

#include <string.h>

static struct arena *owner_of(const struct span *page)
{
    return atomic_load_explicit(&page->arena, memory_order_relaxed);
}

static bool count_matches_bits(const struct span *page)
{
    size_t count = 0;
    for (size_t word = 0; word * WORD_BITS < page->blocks; word++)
        count += (size_t)__builtin_popcountll(page->free_bits[word]);
    return count == page->free_blocks && count <= page->blocks;
}

static uint64_t last_word_bits(size_t blocks)
{
    return UINT64_MAX >> (0 - blocks) % WORD_BITS;
}

static void link_page(struct arena *arena, struct span *page)
{
    struct page_bin *bin = &arena->bins[page->bin];
    atomic_store_explicit(&page->arena, arena, memory_order_relaxed);
    page_map_set(page->start, span_units(page), page, arena->key + page->bin);
    if (page->free_blocks)
        span_ring_append(&bin->open_pages, page);
    bin->free_blocks += page->free_blocks;
    bin->blocks += page->blocks;
    arena->page_bytes += page->bytes;
}

static void unlink_page(struct arena *arena, struct span *page)
{
    struct page_bin *bin = &arena->bins[page->bin];
    CHECK(owner_of(page) == arena && count_matches_bits(page));
    if (page->free_blocks)
        span_ring_remove(&bin->open_pages, page);
    bin->free_blocks -= page->free_blocks;
    bin->blocks -= page->blocks;
    arena->page_bytes -= page->bytes;
}

static bool add_page(struct arena *arena, size_t bin)
{
    uint32_t block_bytes = bin_block_bytes(bin);
    struct span *page = spares_take_for_page(arena, size_class_page_units(block_bytes),
                                             block_bytes <= DENSE_MAX_BYTES);
    if (!page)
        return false;
    uint32_t blocks = (uint32_t)page->bytes / block_bytes;
    if (bin_is_sampled(bin) && blocks > SPAN_INLINE_NOTES)
        blocks = page->bytes / (block_bytes + sizeof(uint64_t));
    size_t note_bytes = bin_is_sampled(bin) ? blocks * sizeof(uint64_t) : 0;
    span_set_colour(page, size_class_is_coloured(block_bytes)
                              ? page->bytes -
                                    size_min(page->bytes, (size_t)blocks * block_bytes + note_bytes)
                              : 0);
    page->kind = SPAN_PAGE;
    page->bin = bin;
    page->trimmed_blocks = 0;
    page->used_look = arena->looks;
    page->used_blocks = page->large.dirty_bytes || block_bytes <= CLEARED_MAX_BYTES ? blocks : 0;
    page->block_bytes = block_bytes;
    page->reciprocal = span_reciprocal(block_bytes);
    page->blocks = page->free_blocks = blocks;
    memset(page->free_bits, UINT8_MAX, sizeof page->free_bits);
    page->free_bits[(blocks - 1) / WORD_BITS] = last_word_bits(blocks);
    if (bin_is_sampled(bin))
        memset(span_notes(page), 0, blocks * sizeof(uint64_t));
    link_page(arena, page);
    return true;
}

/* A whole word of neighbours, two to a store. */
static void **take_word(void **slot, uintptr_t first_block, size_t block_bytes)
{
    typedef uintptr_t pair __attribute__((vector_size(2 * sizeof(uintptr_t))));
    pair blocks = {first_block + block_bytes, first_block};
#pragma GCC unroll 8
    for (int done = 0; done < WORD_BITS; done += 2) {
        slot -= 2;
        memcpy(slot, &blocks, sizeof blocks);
        blocks += 2 * block_bytes;
    }
    return slot;
}

/* Fills the slots below `slot`, down to `end`, from a page that has that many free blocks. */
static void take_from_page(struct span *page, void **slot, void **end)
{
    size_t block_bytes = page->block_bytes;
    uintptr_t first_block = page->first_block;
    for (uint64_t *word = page->free_bits; slot > end;
         word++, first_block += WORD_BITS * block_bytes) {
        uint64_t bits = *word;
        if (bits == UINT64_MAX && slot - end >= WORD_BITS) {
            slot = take_word(slot, first_block, block_bytes);
            bits = 0;
        }
        for (; bits && slot > end; bits &= bits - 1)
            *--slot = (void *)(first_block + (unsigned)__builtin_ctzll(bits) * block_bytes);
        *word = bits;
    }
}

size_t page_take_blocks(struct arena *arena, size_t bin_index, void **blocks, size_t wanted)
{
    struct page_bin *bin = &arena->bins[bin_index];
    while (bin->free_blocks * 2 < wanted && add_page(arena, bin_index)) {
    }
    size_t count = size_min(wanted, bin->free_blocks);
    for (size_t left = count; left && bin->open_pages;) {
        struct span *page = bin->open_pages;
        size_t taken = size_min(left, page->free_blocks);
        take_from_page(page, blocks + left, blocks + left - taken);
        left -= taken;
        page->free_blocks -= taken;
        if (UNLIKELY(page->trimmed_blocks))
            arena->trims[bin_index].refilled_blocks += page->trimmed_blocks;
        page->trimmed_blocks = 0;
        page->used_look = arena->looks;
        if (page->used_blocks < page->blocks)
            page->used_blocks =
                size_max(page->used_blocks, span_block_index(page, (uintptr_t)blocks[left]) + 1);
        if (!page->free_blocks)
            span_ring_remove(&bin->open_pages, page);
        CHECK(owner_of(page) == arena && page->bin == bin_index && count_matches_bits(page));
    }
    bin->free_blocks -= count;
    return count;
}

void *page_take_block(struct arena *arena, size_t bin, bool *is_zero)
{
    if (!arena->bins[bin].open_pages && !add_page(arena, bin))
        return NULL;
    const struct span *page = arena->bins[bin].open_pages;
    size_t used_blocks = page->used_blocks;
    void *block = NULL;
    page_take_blocks(arena, bin, &block, 1);
    *is_zero = page->used_blocks > used_blocks;
    return block;
}

static struct span *page_of(const void *block)
{
    struct span *page = page_map_known_span((uintptr_t)block);
    if (UNLIKELY(!page))
        malloc_fail_free(BAD_FREE_DOUBLE, block);
    return page;
}

/* A page at the back gathers more free blocks before its turn. But where there are too many, the
 * fullest pages go first, so that the others drain. */
static void reopen(struct page_bin *bin, struct span *page)
{
    enum { BLOCKS_PER_SPARE_BLOCK = 8 };
    span_ring_append(&bin->open_pages, page);
    if (bin->free_blocks > bin->blocks / BLOCKS_PER_SPARE_BLOCK)
        bin->open_pages = page;
}

/* The page has just gained its first free blocks, or its last. */
static NOINLINE void reopen_or_retire(struct arena *arena, struct span *page, size_t was_free)
{
    if (!was_free)
        reopen(&arena->bins[page->bin], page);
    if (page->free_blocks < page->blocks)
        return;
    unlink_page(arena, page);
    page_map_set(page->start, span_units(page), page, 0);
    atomic_store_explicit(&page->arena, NULL, memory_order_relaxed);
    spares_add(arena, page);
}

/* The caller has checked that the block lies within the page's blocks. */
ALWAYS_INLINE void mark_free(struct span *page, const void *block, uintptr_t offset,
                             uint64_t reciprocal)
{
    size_t index = offset * reciprocal >> RECIPROCAL_SHIFT;
    uint64_t *word = &page->free_bits[index / WORD_BITS];
    uint64_t bits = *word | UINT64_C(1) << index % WORD_BITS;
    if (UNLIKELY(!span_is_whole_index(offset * reciprocal, reciprocal)))
        malloc_fail_free(BAD_FREE_INVALID, block);
    if (UNLIKELY(bits == *word))
        malloc_fail_free(BAD_FREE_DOUBLE, block);
    *word = bits;
}

static size_t bytes_of_blocks(const struct span *page)
{
    return (size_t)page->blocks * page->block_bytes;
}

ALWAYS_INLINE void count_free(struct arena *arena, struct span *page, size_t count)
{
    size_t was_free = page->free_blocks;
    page->free_blocks = was_free + count;
    arena->bins[page->bin].free_blocks += count;
    arena->bins[page->bin].returned_blocks += count;
    if (UNLIKELY(!was_free || was_free + count >= page->blocks))
        reopen_or_retire(arena, page, was_free);
}

/* These two free the blocks below `top` while they are this arena's, and return the new top.
 * The first suits blocks that come page after page; it stops where they do not. */
static void **return_runs(struct arena *arena, void **bottom, void **top)
{
    enum { SHORT_RUN = 4, MAX_SHORT_RUNS = 4 };
    struct span *page;
    for (int short_runs = 0; top > bottom && short_runs < MAX_SHORT_RUNS &&
                             owner_of(page = page_of(top[-1])) == arena;) {
        const uintptr_t start = page->first_block, bytes = bytes_of_blocks(page),
                        reciprocal = page->reciprocal;
        void **run_top = top;
        /* The NULL under the bottom is in no page. */
        for (uintptr_t offset; (offset = (uintptr_t)top[-1] - start) < bytes; top--)
            mark_free(page, top[-1], offset, reciprocal);
        if (UNLIKELY(top == run_top))
            malloc_fail_free(BAD_FREE_INVALID, top[-1]);
        count_free(arena, page, (size_t)(run_top - top));
        short_runs = run_top - top < SHORT_RUN ? short_runs + 1 : 0;
    }
    return top;
}

/* No branch here depends on where a block lies, so the cache misses of several overlap. */
static void **return_scattered(struct arena *arena, void **bottom, void **top)
{
    for (struct span *page; top > bottom && owner_of(page = page_of(top[-1])) == arena; top--) {
        uintptr_t offset = (uintptr_t)top[-1] - page->first_block;
        if (UNLIKELY(offset >= bytes_of_blocks(page)))
            malloc_fail_free(BAD_FREE_INVALID, top[-1]);
        mark_free(page, top[-1], offset, page->reciprocal);
        count_free(arena, page, 1);
    }
    return top;
}

void page_return_blocks(void **bottom, void **top)
{
    while (top > bottom) {
        struct arena *arena = owner_of(page_of(top[-1]));
        if (UNLIKELY(!arena))
            malloc_fail_free(BAD_FREE_DOUBLE, top[-1]);
        locks_acquire(&arena->lock);
        top = return_scattered(arena, bottom, return_runs(arena, bottom, top));
        spares_trim_and_unlock(arena);
    }
}

/* A thread that frees but does not allocate would collect pages without end, each held by a
 * survivor, while new threads make new ones. */
static READS_UNLOCKED bool has_use_for(const struct arena *arena, const struct span *page)
{
    enum { IDLE_PAGES = 8 };
    const struct page_bin *bin = &arena->bins[page->bin];
    return bin->free_blocks <= bin->blocks / 2 + (size_t)IDLE_PAGES * page->blocks;
}

bool page_adopt(struct arena *arena, void *block)
{
    struct span *page = page_of(block);
    if (!has_use_for(arena, page))
        return false;
    struct arena *orphan = owner_of(page);
    bool adopted = false;
    locks_acquire(&arena->lock);
    /* Waiting for a second arena's lock could deadlock. */
    if (locks_try(&orphan->lock)) {
        adopted = owner_of(page) == orphan && arena_is_orphan(orphan->key);
        if (adopted) {
            unlink_page(orphan, page);
            link_page(arena, page);
        }
        locks_release(&orphan->lock);
    }
    locks_release(&arena->lock);
    return adopted;
}
