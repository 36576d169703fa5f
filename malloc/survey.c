#include "malloc/survey.h"

#include "malloc/pages/page_heap.h"
#include "malloc/sampling.h"
#include "malloc/threads/registry.h"

#include <string.h>

static struct {
    struct span **spans; /* in address order */
    size_t span_count;
    struct span **large; /* those of them that are large blocks */
    size_t large_count;
    uint64_t *live_bits; /* by block index; each page starts a word */
    size_t index_limit;
    uintptr_t low, high;
} survey;

static void list_spans(uintptr_t start, uintptr_t end, void *context)
{
    (void)context;
    while (start < end) {
        struct span *span = page_map_find(start);
        if (!span || span->start != start || span->kind == SPAN_SPARE) {
            start += UNIT_BYTES;
            continue;
        }
        if (survey.spans)
            survey.spans[survey.span_count] = span;
        survey.span_count++;
        start += span->bytes;
    }
}

struct next_mapping {
    uintptr_t after, start, end;
};

static void keep_if_next(uintptr_t start, uintptr_t end, void *context)
{
    struct next_mapping *next = context;
    if (start > next->after && start < next->start) {
        next->start = start;
        next->end = end;
    }
}

/* Mappings are few, being tens of megabytes each, so picking the next one needs no sort. */
static void list_spans_in_order(void)
{
    survey.span_count = 0;
    for (struct next_mapping next = {0};; next.after = next.start) {
        next.start = UINTPTR_MAX;
        page_heap_each_mapping(keep_if_next, &next);
        if (next.start == UINTPTR_MAX)
            return;
        list_spans(next.start, next.end, NULL);
    }
}

static size_t bitmap_words(const struct span *span)
{
    return span->kind == SPAN_PAGE ? align_up(span->blocks, WORD_BITS) / WORD_BITS : 1;
}

static void mark_taken_blocks(struct span *span)
{
    uint64_t *live = &survey.live_bits[span->survey_index / WORD_BITS];
    if (span->kind == SPAN_LARGE) {
        live[0] = 1;
    } else if (bin_is_sampled(span->bin)) {
        const uint64_t *notes = span_notes(span);
        for (size_t block = 0; block < span->blocks; block++)
            live[block / WORD_BITS] |= (uint64_t)((notes[block] & NOTE_LIVE) != 0)
                                       << block % WORD_BITS;
    } else {
        for (size_t word = 0; word < bitmap_words(span); word++)
            live[word] = ~span->free_bits[word];
        if (span->blocks % WORD_BITS)
            live[span->blocks / WORD_BITS] &= (UINT64_C(1) << span->blocks % WORD_BITS) - 1;
    }
}

static void unmark_cached_blocks(const struct heap *heap)
{
    for (size_t cache = 0; cache < CACHE_COUNT; cache++) {
        for (void **slot = heap->caches[cache].bottom; slot < heap->tops[cache]; slot++) {
            const struct span *page = page_map_find((uintptr_t)*slot);
            if (!page || page->kind != SPAN_PAGE)
                continue; /* the program freed it twice */
            size_t index = page->survey_index + span_block_index(page, (uintptr_t)*slot);
            survey.live_bits[index / WORD_BITS] &= ~(UINT64_C(1) << index % WORD_BITS);
        }
    }
}

bool survey_begin(void)
{
    memset(&survey, 0, sizeof survey);
    list_spans_in_order();
    size_t slots = survey.span_count + 1;
    survey.spans =
        own_memory_map(slots * (2 * sizeof(void *) + PAGE_BITMAP_WORDS * sizeof(uint64_t)));
    if (!survey.spans)
        return false;
    survey.large = survey.spans + slots;
    survey.live_bits = (uint64_t *)(survey.large + slots);
    list_spans_in_order();

    for (size_t i = 0; i < survey.span_count; i++) {
        struct span *span = survey.spans[i];
        span->survey_index = survey.index_limit;
        survey.index_limit += bitmap_words(span) * WORD_BITS;
        if (span->kind == SPAN_LARGE)
            survey.large[survey.large_count++] = span;
        mark_taken_blocks(span);
        survey.low = survey.spans[0]->start;
        survey.high = span->start + span->bytes;
    }
    for (const struct heap *heap = registry_first(); heap; heap = heap->next)
        unmark_cached_blocks(heap);
    return true;
}

void survey_end(void)
{
    own_memory_unmap(survey.spans);
    memset(&survey, 0, sizeof survey);
}

size_t survey_index_limit(void)
{
    return survey.index_limit;
}

void survey_bounds(uintptr_t *low, uintptr_t *high)
{
    *low = survey.low;
    *high = survey.high;
}

ALWAYS_INLINE void describe(struct span *span, size_t number, struct survey_block *block)
{
    bool is_page = span->kind == SPAN_PAGE;
    uint64_t note = !is_page                    ? span->large.note
                    : bin_is_sampled(span->bin) ? span_notes(span)[number]
                                                : 0;
    size_t block_bytes = span_block_bytes(span);
    block->start = span->first_block + number * block_bytes;
    block->index = span->survey_index + number;
    block->sampled = note & NOTE_LIVE;
    struct site_note known = block->sampled
                                 ? (struct site_note){.size = note_requested_bytes(span, note)}
                                 : sites_read(span, block->start);
    block->size = known.size;
    block->room_bytes = block_bytes;
    block->site = known.site;
    block->is_own = known.is_own;
    block->tag = block->sampled ? note_tag(note) : 0;
}

static struct span *find_large(uintptr_t address)
{
    size_t low = 0, high = survey.large_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        struct span *span = survey.large[middle];
        if (address < span->first_block)
            high = middle;
        else if (address - span->start >= span->bytes)
            low = middle + 1;
        else
            return span;
    }
    return NULL;
}

bool survey_find(uintptr_t address, struct survey_block *block)
{
    if (address - survey.low >= survey.high - survey.low)
        return false;
    struct span *span = page_map_find(address);
    size_t number = 0;
    if (span && span->kind == SPAN_PAGE) {
        number = span_block_index(span, address);
        size_t index = span->survey_index + number;
        if (number >= span->blocks ||
            !(survey.live_bits[index / WORD_BITS] >> index % WORD_BITS & 1))
            return false;
    } else if (!(span = find_large(address))) {
        return false;
    }
    describe(span, number, block);
    return true;
}

void survey_prefetch(const uintptr_t *addresses, size_t count, const uint64_t *marks)
{
    struct span *spans[SURVEY_PREFETCH_MAX];
    for (size_t i = 0; i < count; i++) {
        spans[i] = page_map_find(addresses[i]);
        __builtin_prefetch(spans[i]);
    }
    for (size_t i = 0; i < count; i++) {
        struct span *span = spans[i];
        if (!span || span->kind != SPAN_PAGE)
            continue;
        size_t number = span_block_index(span, addresses[i]);
        size_t word = (span->survey_index + number) / WORD_BITS;
        __builtin_prefetch(&survey.live_bits[word]);
        __builtin_prefetch(&marks[word]);
        if (bin_is_sampled(span->bin))
            __builtin_prefetch(&span_notes(span)[number]);
    }
}

static void each_block_of(struct span *span, uintptr_t start, uintptr_t end, survey_visitor *visit,
                          void *context)
{
    size_t block_bytes = span_block_bytes(span);
    for (size_t word = 0; word < bitmap_words(span); word++) {
        uint64_t bits = survey.live_bits[span->survey_index / WORD_BITS + word];
        for (; bits; bits &= bits - 1) {
            size_t number = word * WORD_BITS + (size_t)__builtin_ctzll(bits);
            uintptr_t address = span->first_block + number * block_bytes;
            if (address + block_bytes <= start || address >= end)
                continue;
            struct survey_block block;
            describe(span, number, &block);
            visit(&block, context);
        }
    }
}

static size_t first_span_from(uintptr_t start)
{
    size_t first = 0;
    for (size_t last = survey.span_count; first < last;) {
        size_t middle = (first + last) / 2;
        if (survey.spans[middle]->start + survey.spans[middle]->bytes <= start)
            first = middle + 1;
        else
            last = middle;
    }
    return first;
}

void survey_each_span_in(uintptr_t start, uintptr_t end,
                         void (*visit)(const struct survey_span *span, void *context),
                         void *context)
{
    _Static_assert((int)SURVEY_SPAN_ALIGNMENT <= (int)UNIT_BYTES, "spans are made of units");
    for (size_t i = first_span_from(start); i < survey.span_count && survey.spans[i]->start < end;
         i++) {
        struct span *span = survey.spans[i];
        bool is_large = span->kind != SPAN_PAGE;
        uintptr_t span_end = span->start + span->bytes;
        bool holds_notes =
            !is_large && bin_is_sampled(span->bin) && span->blocks > SPAN_INLINE_NOTES;
        visit(&(struct survey_span){span->start, span_end,
                                    holds_notes ? (uintptr_t)span_notes(span) : span_end, is_large},
              context);
    }
}

void survey_each_block_of(const struct survey_span *span, survey_visitor *visit, void *context)
{
    each_block_of(page_map_known_span(span->start), 0, UINTPTR_MAX, visit, context);
}

void survey_each_block_in(uintptr_t start, uintptr_t end, survey_visitor *visit, void *context)
{
    for (size_t i = first_span_from(start); i < survey.span_count && survey.spans[i]->start < end;
         i++)
        each_block_of(survey.spans[i], start, end, visit, context);
}

void survey_each_block(survey_visitor *visit, void *context)
{
    survey_each_block_in(0, UINTPTR_MAX, visit, context);
}

void survey_each_sampled_or_large_block(survey_visitor *visit, void *context)
{
    for (size_t i = 0; i < survey.span_count; i++) {
        if (survey.spans[i]->kind != SPAN_PAGE || bin_is_sampled(survey.spans[i]->bin))
            each_block_of(survey.spans[i], 0, UINTPTR_MAX, visit, context);
    }
}

void survey_each_mapping(address_range_visitor *visit, void *context)
{
    page_heap_each_mapping(visit, context);
}
