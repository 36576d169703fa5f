#include "malloc/pages/mapped_block.h"

#include "base/os/memory.h"
#include "base/os/os.h"
#include "malloc/locks.h"
#include "malloc/pages/huge_pages.h"
#include "malloc/pages/page_map.h"
#include "malloc/pages/reuse_check.h"
#include "malloc/pages/traffic.h"
#include "malloc/records.h"

static struct span *in_use, *spare;
static struct mapped_block_totals totals;
/* Of full blocks that gave way to a newer spare. As much again may have huge pages. */
static size_t displaced_bytes;

/* A whole number of chunks lets the kernel align the mapping for huge pages when it moves it. */
static size_t mapping_bytes(size_t bytes)
{
    return align_up(bytes, CHUNK_BYTES);
}

static void count_resize(size_t old_bytes, size_t new_bytes)
{
    size_t kept_bytes = size_min(old_bytes, new_bytes);
    traffic_count(&traffic.mapped, new_bytes - kept_bytes);
    traffic_count(&traffic.committed, new_bytes - kept_bytes);
    traffic_count(&traffic.released, old_bytes - kept_bytes);
}

static bool remap(struct span *span, size_t bytes)
{
    void *start = page_map_prepare() ? os_remap((void *)span->start, span->bytes, bytes) : NULL;
    if (!start)
        return false;
    page_map_cover((uintptr_t)start, 1);
    count_resize(span->bytes, bytes);
    span->first_block += (uintptr_t)start - span->start;
    span->start = (uintptr_t)start;
    span->bytes = bytes;
    return true;
}

/* One setting for all of it: mremap cannot move a range that has two. */
static void choose_pages(uintptr_t start, size_t bytes, size_t dirty_bytes, enum block_use use)
{
    size_t fresh_bytes = bytes - dirty_bytes;
    bool is_replacement = !block_use_clears(use) && fresh_bytes <= displaced_bytes;
    displaced_bytes -= size_min(displaced_bytes, fresh_bytes);
    bool is_huge =
        use == USE_GROWING || is_replacement || huge_pages_grant_mapping(fresh_bytes / CHUNK_BYTES);
    os_set_huge_pages(start, bytes, is_huge);
    if (!is_huge)
        huge_pages_note_small(FOR_BIG_BLOCKS, start + dirty_bytes, fresh_bytes);
}

static struct span *reuse_spare(size_t bytes, enum block_use use)
{
    struct span *span = spare;
    span->large.dirty_bytes = size_min(span->bytes, bytes);
    /* Keeping some excess saves faulting it in again for the next, bigger block. */
    bool fits = bytes <= span->bytes && bytes >= span->bytes / 2;
    /* libc would have unmapped it, so a program gets away with leaving a guard page behind. */
    if (!os_make_writable(span->start, span->bytes) || (!fits && !remap(span, bytes)))
        return NULL;
    if (bytes > span->large.dirty_bytes)
        choose_pages(span->start, bytes, span->large.dirty_bytes, use);
    spare = NULL;
    totals.spare_bytes = 0;
    reuse_check_begin(span);
    return span;
}

static struct span *map_new(size_t bytes, size_t alignment, enum block_use use)
{
    struct span *span = page_map_prepare() ? records_take_span() : NULL;
    if (!span)
        return NULL;
    uintptr_t start = (uintptr_t)os_map_aligned(bytes, size_max(alignment, CHUNK_BYTES));
    if (!start) {
        records_give_span(span);
        return NULL;
    }
    page_map_cover(start, 1);
    count_resize(0, bytes);
    choose_pages(start, bytes, 0, use);
    *span = (struct span){.start = start, .bytes = bytes, .region = NO_REGION};
    return span;
}

struct span *mapped_block_take(size_t bytes, size_t alignment, enum block_use use)
{
    bytes = mapping_bytes(bytes);
    bool may_reuse = !block_use_clears(use) && alignment <= os_page_bytes();
    if (spare && !(may_reuse && reuse_check_passes(totals.blocks)))
        mapped_block_drop_spare();
    struct span *span = spare ? reuse_spare(bytes, use) : NULL;
    if (!span)
        span = map_new(bytes, alignment, use);
    if (!span)
        return NULL;
    span_ring_append(&in_use, span);
    totals.blocks++;
    totals.bytes += span->bytes;
    return span;
}

bool mapped_block_resize(struct span *span, size_t bytes)
{
    if (mapping_bytes(bytes) == span->bytes)
        return true;
    page_map_set(span->start, 1, NULL, 0);
    totals.bytes -= span->bytes;
    if (bytes > span->bytes)
        os_set_huge_pages(
            span->start, span->bytes,
            huge_pages_suit_growth(span->first_block, span->large.requested_bytes, bytes));
    bool resized = remap(span, mapping_bytes(bytes));
    totals.bytes += span->bytes;
    page_map_set(span->start, 1, span, 0);
    return resized;
}

void mapped_block_give(struct span *span)
{
    reuse_check_forget(span);
    size_t bytes = displaced_bytes;
    if (spare && huge_pages_suit(spare->start, spare->bytes))
        bytes += spare->bytes;
    mapped_block_drop_spare();
    displaced_bytes = bytes;
    page_map_set(span->start, 1, NULL, 0);
    span_ring_remove(&in_use, span);
    totals.blocks--;
    totals.bytes -= span->bytes;
    totals.spare_bytes = span->bytes;
    spare = span;
}

void mapped_block_drop_spare(void)
{
    struct span *span = spare;
    displaced_bytes = 0;
    if (!span)
        return;
    spare = NULL;
    totals.spare_bytes = 0;
    huge_pages_before_purge(span->start, span->bytes);
    os_release(span->start, span->bytes);
    count_resize(span->bytes, 0);
    records_give_span(span);
}

void mapped_block_offer_spare(void)
{
    if (spare)
        os_offer(spare->start, spare->bytes);
}

READS_UNLOCKED struct mapped_block_totals mapped_block_totals(void)
{
    return totals;
}

READS_UNLOCKED void mapped_block_each_mapping(address_range_visitor *visit, void *context)
{
    const struct span *span = spare;
    if (span)
        visit(span->start, span->start + span->bytes, context);
    span = in_use;
    for (size_t left = totals.blocks; span && left; left--, span = span->next)
        visit(span->start, span->start + span->bytes, context);
}
