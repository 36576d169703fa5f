#include "malloc/threads/trim.h"

#include "base/os/os.h"
#include "malloc/locks.h"
#include "malloc/pages/page_heap.h"
#include "malloc/pages/retention.h"

/* Less than this is not worth the system calls, nor splitting huge pages. */
#define LEAST_GAIN_BYTES (256 * KIB)
enum { USED_BYTES_PER_GAINED_BYTE = 8 };
/* A walk over a bin's pages waits until it is this free, and this share of its live blocks has been
 * freed since the last one. */
enum { BLOCKS_PER_FREE_BLOCK = 4, TAKEN_BLOCKS_PER_RETURNED_BLOCK = 8 };
enum { PAGES_PER_BATCH = 32, QUIET_SHARE = 16 };

static bool is_free(const struct span *page, size_t block)
{
    return page->free_bits[block / WORD_BITS] >> block % WORD_BITS & 1;
}

static bool may_have_holes(const struct span *page)
{
    return page->free_blocks != page->trimmed_blocks &&
           (size_t)page->free_blocks * page->block_bytes >= os_page_bytes();
}

struct hole {
    uintptr_t start;
    size_t bytes; /* 0 if there is none */
};

/* The next kernel pages that hold only free blocks, from `*next` on. */
static struct hole next_hole(const struct span *page, size_t *next)
{
    const size_t grain = os_page_bytes();
    for (size_t block = *next; block < page->blocks; block++) {
        size_t first = block;
        while (block < page->blocks && is_free(page, block))
            block++;
        /* Notes follow the last block of a sampled page. */
        uintptr_t start = first ? page->first_block + first * page->block_bytes : page->start;
        uintptr_t end = block == page->blocks && !bin_is_sampled(page->bin)
                            ? page->start + page->bytes
                            : page->first_block + block * page->block_bytes;
        start = align_up(start, grain);
        end = align_down(end, grain);
        if (start < end) {
            *next = block;
            return (struct hole){start, end - start};
        }
    }
    return (struct hole){0};
}

static size_t trim_page(struct span *page)
{
    size_t bytes = 0, next = 0;
    page->trimmed_blocks = page->free_blocks;
    for (struct hole hole; (hole = next_hole(page, &next)).bytes;)
        bytes += page_heap_purge_within(page, hole.start, hole.bytes) ? hole.bytes : 0;
    return bytes;
}

static bool is_unused(const struct arena *arena, const struct span *page)
{
    return page->used_look != arena->looks;
}

/* Whether this page and those after it have holes enough. */
static bool is_worth_trimming(const struct arena *arena, const struct span *page, size_t pages)
{
    size_t gain_bytes = 0, used_bytes = 0;
    for (; pages--; page = page->next) {
        if (!may_have_holes(page) || !is_unused(arena, page))
            continue;
        used_bytes += (size_t)(page->blocks - page->free_blocks) * page->block_bytes;
        size_t next = 0;
        for (struct hole hole; (hole = next_hole(page, &next)).bytes;)
            gain_bytes += hole.bytes;
    }
    return gain_bytes > used_bytes / USED_BYTES_PER_GAINED_BYTE;
}

static size_t count_open_pages(const struct page_bin *bin)
{
    size_t pages = 0;
    for (const struct span *page = bin->open_pages; page && (!pages || page != bin->open_pages);
         page = page->next)
        pages++;
    return pages;
}

/* Turns the ring once, and lets the arena's threads in between batches. */
static size_t trim_bin(struct arena *arena, size_t index, bool takes_all)
{
    struct page_bin *bin = &arena->bins[index];
    size_t bytes = 0;
    locks_acquire(&arena->lock);
    for (size_t left = count_open_pages(bin); left && bin->open_pages;) {
        size_t batch = size_min(left, PAGES_PER_BATCH);
        bool trims = takes_all || is_worth_trimming(arena, bin->open_pages, batch);
        for (left -= batch; batch--; bin->open_pages = bin->open_pages->next) {
            struct span *page = bin->open_pages;
            if (trims && may_have_holes(page) && (takes_all || is_unused(arena, page)))
                bytes += trim_page(page);
        }
        locks_release(&arena->lock);
        locks_acquire(&arena->lock);
    }
    locks_release(&arena->lock);
    return bytes;
}

READS_UNLOCKED size_t trim_arena(struct arena *arena)
{
    size_t bytes = 0;
    for (size_t bin = 0; bin < BIN_COUNT; bin++) {
        if (arena->bins[bin].open_pages)
            bytes += trim_bin(arena, bin, true);
    }
    return bytes;
}

/* Freeing one block can leave a kernel page without any. */
static READS_UNLOCKED size_t pending_bytes(const struct arena *arena, size_t index)
{
    const struct page_bin bin = arena->bins[index];
    size_t block_bytes = bin_block_bytes(index);
    size_t blocks = bin.returned_blocks - arena->trims[index].examined_blocks;
    if (bin.free_blocks < bin.blocks / BLOCKS_PER_FREE_BLOCK ||
        blocks < page_bin_taken_blocks(bin) / TAKEN_BLOCKS_PER_RETURNED_BLOCK)
        return 0;
    size_t bytes =
        size_min(bin.free_blocks * block_bytes, blocks * (block_bytes + os_page_bytes()));
    return bytes >= LEAST_GAIN_BYTES ? bytes : 0;
}

size_t trim_pending_bytes(const struct arena *arena)
{
    size_t bytes = 0;
    for (size_t bin = 0; bin < BIN_COUNT; bin++)
        bytes += pending_bytes(arena, bin);
    return bytes;
}

/* As time passes, a bin must be quiet: one that is still emptying may be about to be refilled. At a
 * new peak that hope costs too much, unless the bin has shown that it works in cycles. */
static bool is_ripe(const struct page_bin *bin, struct bin_trim *known, enum trim_occasion occasion)
{
    enum { BLOCKS_PER_REFILLED_BLOCK = 4, QUIET_LOOKS_OF_A_CYCLE = 3 };
    size_t taken_blocks = page_bin_taken_blocks(*bin),
           noise_blocks = bin->free_blocks / QUIET_SHARE;
    bool has_cycles = known->refilled_blocks > bin->blocks / BLOCKS_PER_REFILLED_BLOCK;
    if (occasion == TRIM_AT_PEAK)
        return !has_cycles && taken_blocks <= known->taken_blocks;
    bool is_steady = taken_blocks <= known->taken_blocks + noise_blocks &&
                     known->taken_blocks <= taken_blocks + noise_blocks;
    bool is_quiet = is_steady && bin->returned_blocks - known->returned_blocks <= noise_blocks;
    known->quiet_looks = is_quiet ? known->quiet_looks + 1 : 0;
    return has_cycles ? known->quiet_looks >= QUIET_LOOKS_OF_A_CYCLE : is_steady;
}

static bool is_due(struct arena *arena, size_t index, enum trim_occasion occasion)
{
    const struct page_bin *bin = &arena->bins[index];
    struct bin_trim *known = &arena->trims[index];
    bool due = is_ripe(bin, known, occasion) && pending_bytes(arena, index);
    if (due) {
        /* Pages that have been used since the last look get their chance at the next. */
        known->examined_blocks = known->returned_blocks;
        known->refilled_blocks /= 2;
    }
    known->returned_blocks = bin->returned_blocks;
    known->taken_blocks = page_bin_taken_blocks(*bin);
    return due;
}

void trim_unused_pages(struct arena *arena, enum trim_occasion occasion)
{
    if (retention_keeps_all())
        return;
    for (size_t bin = 0; bin < BIN_COUNT; bin++) {
        locks_acquire(&arena->lock);
        bool due = is_due(arena, bin, occasion);
        locks_release(&arena->lock);
        if (due)
            trim_bin(arena, bin, false);
    }
    locks_acquire(&arena->lock);
    arena->looks++;
    locks_release(&arena->lock);
}
