#include "heapdump/occupancy.h"

#include "base/numbers.h"
#include "base/os/os.h"
#include "base/os/residency.h"
#include "heapdump/block_stack.h"
#include "heapdump/heap_observer.h"
#include "heapdump/scan/bit_set.h"
#include "heapdump/scan/memory_map.h"
#include "malloc/control.h"
#include "malloc/sites.h"
#include "malloc/survey.h"

#include <string.h>

/* Of the kernel's pages. Any span of small blocks has fewer. */
enum { WINDOW_PAGES = 512 };
enum { TINY_MAX_BYTES = 1024, PREFETCHED_BLOCKS = 16 };

struct measuring {
    struct occupancy *result;
    unsigned page_shift;
    bool is_out_of_memory;
    /* What the kernel last said. */
    uintptr_t window_start, window_end, mapping_end;
    bool is_resident[WINDOW_PAGES];
    /* The pages of the span at hand. */
    uintptr_t first_page;
    struct {
        uint32_t blocks, taken_bytes, slack_bytes, pinned_bytes;
    } pages[WINDOW_PAGES];
};

static bool is_resident(struct measuring *measuring, uintptr_t address)
{
    if (address - measuring->window_start >= measuring->window_end - measuring->window_start) {
        size_t bytes = size_min((size_t)WINDOW_PAGES << measuring->page_shift,
                                measuring->mapping_end - address);
        measuring->window_start = address;
        measuring->window_end = address + bytes;
        residency_of_pages(address, bytes, measuring->is_resident);
    }
    return measuring->is_resident[(address - measuring->window_start) >> measuring->page_shift];
}

static size_t overlap(uintptr_t start, uintptr_t end, uintptr_t other_start, uintptr_t other_end)
{
    start = size_max(start, other_start);
    return size_max(size_min(end, other_end), start) - start;
}

static void count_known(struct occupancy *result, const struct survey_block *block)
{
    if (block->sampled || block->site) {
        result->known_blocks++;
        result->known_bytes += block->size;
        result->known_room_bytes += block->room_bytes;
    }
}

static void count_large(const struct survey_block *block, void *context)
{
    struct measuring *measuring = context;
    size_t page_bytes = os_page_bytes();
    count_known(measuring->result, block);
    for (uintptr_t page = align_down(block->start, page_bytes);
         page < block->start + block->room_bytes; page += page_bytes) {
        if (!is_resident(measuring, page))
            continue;
        size_t live_bytes =
            overlap(page, page + page_bytes, block->start, block->start + block->size);
        measuring->result->live_bytes += live_bytes;
        measuring->result->slack_bytes += page_bytes - live_bytes;
    }
}

static void count_small(const struct survey_block *block, void *context)
{
    struct measuring *measuring = context;
    unsigned shift = measuring->page_shift;
    uintptr_t end = block->start + block->room_bytes;
    count_known(measuring->result, block);
    for (uintptr_t page = block->start >> shift; page << shift < end; page++) {
        uintptr_t low = page << shift, high = (page + 1) << shift;
        size_t index = page - measuring->first_page;
        measuring->pages[index].blocks++;
        measuring->pages[index].taken_bytes += overlap(low, high, block->start, end);
        measuring->pages[index].slack_bytes += overlap(low, high, block->start + block->size, end);
    }
}

static size_t count_bits(const uint64_t *bits, size_t first, size_t end)
{
    size_t count = 0;
    for (size_t at = first; at < end; at = align_down(at + BIT_SET_WORD_BITS, BIT_SET_WORD_BITS)) {
        uint64_t word = bits[at / BIT_SET_WORD_BITS] >> at % BIT_SET_WORD_BITS;
        if (end - at < BIT_SET_WORD_BITS)
            word &= (UINT64_C(1) << (end - at)) - 1;
        count += (size_t)__builtin_popcountll(word);
    }
    return count;
}

/* The slack of a tiny block goes to the page of its last byte. */
static void count_sizes(struct measuring *measuring, const struct survey_span *span)
{
    const size_t block_bytes = span->block_bytes;
    uint64_t blocks = 0, bytes = 0;
    for (size_t first = 0; first < span->blocks; first += BIT_SET_WORD_BITS) {
        for (uint64_t bits = span->live_bits[first / BIT_SET_WORD_BITS]; bits; bits &= bits - 1) {
            uintptr_t start = span->first_block + (first + __builtin_ctzll(bits)) * block_bytes;
            __builtin_prefetch((const char *)start + PREFETCHED_BLOCKS * block_bytes - 1);
            struct site_note note = sites_read_small((const void *)start, block_bytes);
            size_t page = (start + block_bytes - 1) >> measuring->page_shift;
            measuring->pages[page - measuring->first_page].slack_bytes += block_bytes - note.size;
            blocks += note.site != SITE_NONE;
            bytes += note.site != SITE_NONE ? note.size : 0;
        }
    }
    measuring->result->known_blocks += blocks;
    measuring->result->known_bytes += bytes;
    measuring->result->known_room_bytes += blocks * block_bytes;
}

/* What count_small does for each block, but from the bitmap: most blocks are tiny. */
static void count_tiny(struct measuring *measuring, const struct survey_span *span)
{
    const size_t page_bytes = (size_t)1 << measuring->page_shift, block_bytes = span->block_bytes;
    const uintptr_t blocks_end = span->first_block + span->blocks * block_bytes;
    for (uintptr_t page = align_down(span->first_block, page_bytes); page < blocks_end;
         page += page_bytes) {
        uint32_t low = size_max(page, span->first_block) - span->first_block;
        uint32_t high = size_min(page + page_bytes, blocks_end) - span->first_block;
        size_t first = low / (uint32_t)block_bytes, last = (high - 1) / (uint32_t)block_bytes;
        size_t index = (page >> measuring->page_shift) - measuring->first_page;
        size_t blocks = count_bits(span->live_bits, first, last + 1);
        measuring->pages[index].blocks = blocks;
        measuring->pages[index].taken_bytes =
            blocks * block_bytes -
            bit_set_has(span->live_bits, first) * (low - first * block_bytes) -
            bit_set_has(span->live_bits, last) * ((last + 1) * block_bytes - high);
    }
    if (sites_are_kept())
        count_sizes(measuring, span);
}

static void blame(const struct survey_block *block, void *context)
{
    struct measuring *measuring = context;
    unsigned shift = measuring->page_shift;
    stack_id stack = block_stack(block);
    if (stack >= measuring->result->stack_count)
        stack = STACK_UNSAMPLED_ID;
    for (uintptr_t page = block->start >> shift; page << shift < block->start + block->room_bytes;
         page++) {
        size_t index = page - measuring->first_page;
        if (!measuring->pages[index].pinned_bytes)
            continue;
        uint32_t share_bytes =
            measuring->pages[index].pinned_bytes / measuring->pages[index].blocks--;
        measuring->pages[index].pinned_bytes -= share_bytes;
        measuring->result->pinned_by_stack[stack] += share_bytes;
    }
}

/* Returns the pinned bytes. A page that only notes keep counts as theirs. */
static size_t settle_page(struct measuring *measuring, const struct survey_span *span, size_t index)
{
    struct occupancy *result = measuring->result;
    size_t page_bytes = os_page_bytes();
    uintptr_t start = span->start + index * page_bytes;
    size_t note_bytes = overlap(start, start + page_bytes, span->notes_start, span->end);
    size_t taken_bytes = measuring->pages[index].taken_bytes;
    if (!is_resident(measuring, start) || !(taken_bytes || note_bytes))
        return 0;
    size_t slack_bytes = size_min(measuring->pages[index].slack_bytes, taken_bytes);
    result->live_bytes += taken_bytes - slack_bytes;
    result->slack_bytes += slack_bytes;
    result->note_bytes += taken_bytes ? note_bytes : page_bytes;
    return measuring->pages[index].pinned_bytes =
               taken_bytes ? page_bytes - taken_bytes - note_bytes : 0;
}

static void measure_span(const struct survey_span *span, void *context)
{
    struct measuring *measuring = context;
    size_t page_count = (span->end - span->start) >> measuring->page_shift;
    if (span->is_large || page_count > WINDOW_PAGES) {
        survey_each_block_of(span, span->start, span->end, count_large, measuring);
        return;
    }
    measuring->first_page = span->start >> measuring->page_shift;
    memset(measuring->pages, 0, page_count * sizeof *measuring->pages);
    if (span->live_bits && span->block_bytes <= TINY_MAX_BYTES)
        count_tiny(measuring, span);
    else
        survey_each_block_of(span, span->start, span->end, count_small, measuring);
    size_t pinned_bytes = 0, blocks = 0;
    for (size_t index = 0; index < page_count; index++)
        blocks += measuring->pages[index].blocks;
    struct address_range pinned = {UINTPTR_MAX, 0};
    for (size_t index = 0; blocks && index < page_count; index++) {
        size_t bytes = settle_page(measuring, span, index);
        if (bytes) {
            pinned.start = size_min(pinned.start, span->start + (index << measuring->page_shift));
            pinned.end = span->start + ((index + 1) << measuring->page_shift);
        }
        pinned_bytes += bytes;
    }
    measuring->result->pinned_bytes += pinned_bytes;
    if (span->live_bits && !sites_are_kept())
        measuring->result->pinned_by_stack[STACK_UNSAMPLED_ID] += pinned_bytes;
    else if (pinned_bytes)
        survey_each_block_of(span, pinned.start, pinned.end, blame, measuring);
}

static void measure_mapping(uintptr_t start, uintptr_t end, void *context)
{
    struct measuring *measuring = context;
    const struct address_range mapping = {start, end};
    measuring->is_out_of_memory |=
        !own_array_append(&measuring->result->mappings, &mapping, sizeof mapping);
    measuring->mapping_end = end;
    measuring->result->trimmable_bytes += residency_of_range(start, end - start);
    survey_each_span_in(start, end, measure_span, measuring);
}

static bool measure_frozen(struct occupancy *result)
{
    if (!survey_begin())
        return false;
    struct measuring measuring = {.result = result, .page_shift = log2_floor(os_page_bytes())};
    survey_each_mapping(measure_mapping, &measuring);
    survey_end();
    /* Where the program's blocks all have a site or a stack, the others are hprof's own. */
    if (heap_observer_mode().checking >= CHECKING_SITES) {
        result->pinned_bytes -= result->pinned_by_stack[STACK_UNSAMPLED_ID];
        result->note_bytes += result->pinned_by_stack[STACK_UNSAMPLED_ID];
        result->pinned_by_stack[STACK_UNSAMPLED_ID] = 0;
    }
    size_t kept_bytes =
        result->live_bytes + result->slack_bytes + result->pinned_bytes + result->note_bytes;
    result->trimmable_bytes -= size_min(result->trimmable_bytes, kept_bytes);
    return !measuring.is_out_of_memory;
}

bool occupancy_measure(struct occupancy *occupancy)
{
    /* With kernel pages larger than the allocator's units, a span need not start on one. */
    if (os_page_bytes() > SURVEY_SPAN_ALIGNMENT || malloc_is_interrupted())
        return false;
    stack_id count = size_max(stack_table_count(), STACK_FIRST_CAPTURED_ID);
    *occupancy = (struct occupancy){.pinned_by_stack = own_memory_map(count * sizeof(uint64_t)),
                                    .stack_count = count};
    bool is_measured = occupancy->pinned_by_stack && malloc_try_freeze();
    if (is_measured) {
        is_measured = measure_frozen(occupancy);
        malloc_thaw();
    }
    if (!is_measured)
        occupancy_free(occupancy);
    return is_measured;
}

void occupancy_free(struct occupancy *occupancy)
{
    own_memory_unmap(occupancy->pinned_by_stack);
    own_array_free(&occupancy->mappings);
    *occupancy = (struct occupancy){0};
}
