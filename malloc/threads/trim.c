#include "malloc/threads/trim.h"

#include "base/os/os.h"
#include "malloc/locks.h"
#include "malloc/pages/page_heap.h"
#include "malloc/pages/retention.h"

/* Less than this is not worth the system calls, nor splitting huge pages. */
#define LEAST_GAIN_BYTES (512 * KIB)
enum { PAGES_PER_LOCKING = 32, QUIET_SHARE = 16 };

static bool is_free(const struct span *page, size_t block)
{
    return page->free_bits[block / WORD_BITS] >> block % WORD_BITS & 1;
}

static size_t trim_page(struct span *page)
{
    const size_t grain = os_page_bytes();
    size_t bytes = 0;
    if (page->free_blocks == page->trimmed_blocks ||
        (size_t)page->free_blocks * page->block_bytes < grain)
        return 0;
    page->trimmed_blocks = page->free_blocks;
    for (size_t block = 0; block < page->blocks; block++) {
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
        if (start < end && page_heap_purge_within(page, start, end - start))
            bytes += end - start;
    }
    return bytes;
}

/* Turns the ring once, and lets the arena's threads in between. */
static size_t trim_bin(struct arena *arena, size_t index)
{
    struct page_bin *bin = &arena->bins[index];
    size_t bytes = 0, pages = 0;
    locks_acquire(&arena->lock);
    for (const struct span *page = bin->open_pages; page && (!pages || page != bin->open_pages);
         page = page->next)
        pages++;
    for (; pages && bin->open_pages; pages--) {
        bytes += trim_page(bin->open_pages);
        bin->open_pages = bin->open_pages->next;
        if (pages % PAGES_PER_LOCKING == 0) {
            locks_release(&arena->lock);
            locks_acquire(&arena->lock);
        }
    }
    arena->trims[index].trimmed_blocks = bin->free_blocks;
    locks_release(&arena->lock);
    return bytes;
}

READS_UNLOCKED size_t trim_arena(struct arena *arena)
{
    size_t bytes = 0;
    for (size_t bin = 0; bin < BIN_COUNT; bin++) {
        if (arena->bins[bin].open_pages)
            bytes += trim_bin(arena, bin);
    }
    return bytes;
}

static READS_UNLOCKED size_t pending_bytes(const struct arena *arena, size_t index)
{
    size_t free = arena->bins[index].free_blocks;
    size_t bytes =
        (free - size_min(free, arena->trims[index].trimmed_blocks)) * bin_block_bytes(index);
    return free >= arena->bins[index].blocks / 2 && bytes >= LEAST_GAIN_BYTES ? bytes : 0;
}

size_t trim_pending_bytes(const struct arena *arena)
{
    size_t bytes = 0;
    for (size_t bin = 0; bin < BIN_COUNT; bin++)
        bytes += pending_bytes(arena, bin);
    return bytes;
}

static bool is_quiet_and_sparse(struct arena *arena, size_t index)
{
    size_t seen = arena->trims[index].seen_blocks, free = arena->bins[index].free_blocks;
    arena->trims[index].seen_blocks = free;
    arena->trims[index].trimmed_blocks = size_min(arena->trims[index].trimmed_blocks, free);
    return size_max(seen, free) - size_min(seen, free) <= free / QUIET_SHARE &&
           pending_bytes(arena, index);
}

void trim_arena_if_quiet(struct arena *arena)
{
    if (retention_keeps_all())
        return;
    for (size_t bin = 0; bin < BIN_COUNT; bin++) {
        locks_acquire(&arena->lock);
        bool is_due = is_quiet_and_sparse(arena, bin);
        locks_release(&arena->lock);
        if (is_due)
            trim_bin(arena, bin);
    }
}
