#include "malloc/survey.h"

#include "base/hash.h"
#include "malloc/pages/page_heap.h"
#include "malloc/sampling.h"
#include "malloc/threads/registry.h"

#include <string.h>

/* A scan looks addresses up in no order, and spans are too large to stay in the CPU's caches. So
 * what a look-up needs is copied to a small record for each unit of a page. */
struct unit {
    uint32_t first_word; /* of the page's in live_bits */
    uint32_t reciprocal;
    int32_t first_block_offset; /* from the start of the unit */
    uint32_t block_bytes : 19;
    uint32_t blocks : 12; /* 0 if the unit is not part of a page */
    uint32_t is_sampled : 1;
};

_Static_assert(SMALL_MAX_BYTES < 1 << 19 && PAGE_MAX_BLOCKS < 1 << 12, "a unit describes any page");

/* An aligned stretch of addresses that has spans. Its units run from its first page to its last. */
enum { ZONE_SHIFT = 28 };
struct zone {
    uintptr_t name; /* 0 in a free slot */
    uintptr_t first_unit;
    size_t unit_count;
    struct unit *units;
};

static struct {
    struct span **spans; /* in address order */
    size_t span_count;
    struct span **large; /* those of them that are large blocks */
    size_t large_count;
    uint64_t *live_bits; /* by block index; each page starts a word */
    size_t index_limit;
    uintptr_t low, high;
    struct zone *zones; /* a hash table, at most a quarter full */
    unsigned zone_shift;
    size_t zone_mask;
    struct unit *units;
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

/* Zones */

ALWAYS_INLINE uintptr_t zone_name(uintptr_t address)
{
    return (address >> ZONE_SHIFT) + 1;
}

/* The slot that has this name, or else a free one. */
ALWAYS_INLINE struct zone *zone_named(uintptr_t name)
{
    size_t slot = name * HASH_GOLDEN_STEP >> survey.zone_shift;
    while (UNLIKELY(survey.zones[slot].name != name && survey.zones[slot].name))
        slot = (slot + 1) & survey.zone_mask;
    return &survey.zones[slot];
}

static size_t count_zones(void)
{
    size_t count = 0;
    uintptr_t counted = 0;
    for (size_t i = 0; i < survey.span_count; i++) {
        const struct span *span = survey.spans[i];
        uintptr_t last = zone_name(span->start + span->bytes - 1);
        count += last - size_max(counted, zone_name(span->start) - 1);
        counted = last;
    }
    return count;
}

/* Returns by how many units the zones have grown. Spans come in address order. */
static size_t enter_in_zones(const struct span *span)
{
    size_t growth = 0, step = span->kind == SPAN_PAGE ? UNIT_BYTES : (size_t)1 << ZONE_SHIFT;
    for (uintptr_t at = align_down(span->start, step); at < span->start + span->bytes; at += step) {
        struct zone *zone = zone_named(zone_name(at));
        zone->name = zone_name(at);
        if (span->kind != SPAN_PAGE)
            continue;
        if (!zone->unit_count)
            zone->first_unit = at >> UNIT_SHIFT;
        size_t count = (at >> UNIT_SHIFT) - zone->first_unit + 1;
        growth += count - zone->unit_count;
        zone->unit_count = count;
    }
    return growth;
}

static void describe_units(const struct span *page)
{
    for (uintptr_t at = page->start; at < page->start + page->bytes; at += UNIT_BYTES) {
        const struct zone *zone = zone_named(zone_name(at));
        zone->units[(at >> UNIT_SHIFT) - zone->first_unit] = (struct unit){
            .first_word = page->survey_index / WORD_BITS,
            .reciprocal = page->reciprocal,
            .first_block_offset = (int32_t)(page->first_block - at),
            .block_bytes = page->block_bytes,
            .blocks = page->blocks,
            .is_sampled = bin_is_sampled(page->bin),
        };
    }
}

static bool make_zones(void)
{
    enum { LOG2_SPARSENESS = 3 };
    unsigned bits = log2_floor(count_zones() + 1) + LOG2_SPARSENESS;
    survey.zone_shift = WORD_BITS - bits;
    survey.zone_mask = ((size_t)1 << bits) - 1;
    if (!(survey.zones = own_memory_map(sizeof *survey.zones << bits)))
        return false;
    size_t unit_count = 1;
    for (size_t i = 0; i < survey.span_count; i++)
        unit_count += enter_in_zones(survey.spans[i]);
    if (!(survey.units = own_memory_map(unit_count * sizeof *survey.units)))
        return false;
    struct unit *next = survey.units;
    for (size_t slot = 0; slot <= survey.zone_mask; slot++) {
        survey.zones[slot].units = next;
        next += survey.zones[slot].unit_count;
    }
    for (size_t i = 0; i < survey.span_count; i++) {
        if (survey.spans[i]->kind == SPAN_PAGE)
            describe_units(survey.spans[i]);
    }
    return true;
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
    if (make_zones())
        return true;
    survey_end();
    return false;
}

void survey_end(void)
{
    own_memory_unmap(survey.spans);
    own_memory_unmap(survey.zones);
    own_memory_unmap(survey.units);
    memset(&survey, 0, sizeof survey);
}

size_t survey_index_limit(void)
{
    return survey.index_limit;
}

uint64_t *survey_create_marks(void)
{
    size_t words = survey.index_limit / WORD_BITS;
    uint64_t *marks = own_memory_map((words + 1) * sizeof *marks);
    for (size_t i = 0; marks && i < words; i++)
        marks[i] = ~survey.live_bits[i];
    return marks;
}

void survey_bounds(uintptr_t *low, uintptr_t *high)
{
    *low = survey.low;
    *high = survey.high;
}

/* Looking up */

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

static struct survey_place place_in(const struct span *span, size_t number)
{
    size_t block_bytes = span_block_bytes(span);
    return (struct survey_place){
        .start = span->first_block + number * block_bytes,
        .room_bytes = block_bytes,
        .index = span->survey_index + number,
        .is_plain = span->kind == SPAN_PAGE && !bin_is_sampled(span->bin),
    };
}

/* NULL unless the address may lie in a block. */
ALWAYS_INLINE const struct unit *unit_of(uintptr_t address)
{
    static const struct unit no_page;
    const struct zone *zone = zone_named(zone_name(address));
    size_t number = (address >> UNIT_SHIFT) - zone->first_unit;
    return LIKELY(number < zone->unit_count) ? &zone->units[number] : zone->name ? &no_page : NULL;
}

/* The block need not be live. */
ALWAYS_INLINE bool locate(uintptr_t address, const struct unit *unit, struct survey_place *place)
{
    if (UNLIKELY(!unit || !unit->blocks)) {
        const struct span *span = unit ? find_large(address) : NULL;
        if (span)
            *place = place_in(span, 0);
        return span;
    }
    uintptr_t first_block = align_down(address, UNIT_BYTES) + unit->first_block_offset;
    size_t number = (address - first_block) * unit->reciprocal >> RECIPROCAL_SHIFT;
    place->start = first_block + number * unit->block_bytes;
    place->room_bytes = unit->block_bytes;
    place->index = (size_t)unit->first_word * WORD_BITS + number;
    place->is_plain = !unit->is_sampled;
    return number < unit->blocks;
}

ALWAYS_INLINE bool has_bit(const uint64_t *bits, size_t index)
{
    return bits[index / WORD_BITS] >> index % WORD_BITS & 1;
}

size_t survey_locate(const uintptr_t *addresses, size_t count, const uint64_t *marks,
                     bool skips_marked, struct survey_place places[SURVEY_BATCH])
{
    const struct unit *units[SURVEY_BATCH];
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(units[i] = unit_of(addresses[i]));
    size_t located = 0, kept = 0;
    for (size_t i = 0; i < count; i++) {
        struct survey_place *place = &places[located];
        if (!locate(addresses[i], units[i], place))
            continue;
        place->position = i;
        __builtin_prefetch(&marks[place->index / WORD_BITS]);
        located++;
    }
    for (size_t i = 0; i < located; i++) {
        size_t index = places[i].index;
        bool is_kept = !has_bit(marks, index);
        if (!skips_marked && !is_kept)
            is_kept = has_bit(survey.live_bits, index);
        places[kept] = places[i];
        kept += is_kept; /* no branch, since the CPU could not predict it */
    }
    return kept;
}

ALWAYS_INLINE void describe(const struct survey_place *place, struct survey_block *block)
{
    uint64_t note = 0;
    struct site_note known;
    if (LIKELY(place->is_plain)) {
        known = sites_read_small((const void *)place->start, place->room_bytes);
    } else {
        struct span *span = page_map_known_span(place->start);
        note = span->kind == SPAN_PAGE ? span_notes(span)[place->index - span->survey_index]
                                       : span->large.note;
        known = note & NOTE_LIVE ? (struct site_note){.size = note_requested_bytes(span, note)}
                                 : sites_read(span, place->start);
    }
    block->start = place->start;
    block->index = place->index;
    block->sampled = note & NOTE_LIVE;
    block->size = known.size;
    block->room_bytes = place->room_bytes;
    block->site = known.site;
    block->is_own = known.is_own;
    block->tag = block->sampled ? note_tag(note) : 0;
}

void survey_describe(const struct survey_place *place, struct survey_block *block)
{
    describe(place, block);
}

bool survey_find(uintptr_t address, struct survey_block *block)
{
    struct survey_place place;
    if (!locate(address, unit_of(address), &place) || !has_bit(survey.live_bits, place.index))
        return false;
    describe(&place, block);
    return true;
}

/* Visiting */

static void each_block_of(struct span *span, uintptr_t start, uintptr_t end, const uint64_t *marks,
                          survey_visitor *visit, void *context)
{
    for (size_t word = 0; word < bitmap_words(span); word++) {
        size_t at = span->survey_index / WORD_BITS + word;
        /* The visitor may mark blocks. */
        for (uint64_t bits = survey.live_bits[at]; (bits &= marks ? ~marks[at] : bits);
             bits &= bits - 1) {
            struct survey_place place =
                place_in(span, word * WORD_BITS + (size_t)__builtin_ctzll(bits));
            if (place.start + place.room_bytes <= start || place.start >= end)
                continue;
            struct survey_block block;
            describe(&place, &block);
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
        struct survey_span told = {
            .start = span->start,
            .end = span_end,
            .notes_start = holds_notes ? (uintptr_t)span_notes(span) : span_end,
            .is_large = is_large,
        };
        if (!is_large && !bin_is_sampled(span->bin)) {
            told.first_block = span->first_block;
            told.block_bytes = span->block_bytes;
            told.blocks = span->blocks;
            told.live_bits = &survey.live_bits[span->survey_index / WORD_BITS];
        }
        visit(&told, context);
    }
}

void survey_each_block_of(const struct survey_span *span, uintptr_t start, uintptr_t end,
                          survey_visitor *visit, void *context)
{
    each_block_of(page_map_known_span(span->start), start, end, NULL, visit, context);
}

void survey_each_block_in(uintptr_t start, uintptr_t end, survey_visitor *visit, void *context)
{
    for (size_t i = first_span_from(start); i < survey.span_count && survey.spans[i]->start < end;
         i++)
        each_block_of(survey.spans[i], start, end, NULL, visit, context);
}

void survey_each_block(survey_visitor *visit, void *context)
{
    survey_each_block_in(0, UINTPTR_MAX, visit, context);
}

void survey_each_unmarked_block(const uint64_t *marks, survey_visitor *visit, void *context)
{
    for (size_t i = 0; i < survey.span_count; i++)
        each_block_of(survey.spans[i], 0, UINTPTR_MAX, marks, visit, context);
}

void survey_each_sampled_or_large_block(survey_visitor *visit, void *context)
{
    for (size_t i = 0; i < survey.span_count; i++) {
        if (survey.spans[i]->kind != SPAN_PAGE || bin_is_sampled(survey.spans[i]->bin))
            each_block_of(survey.spans[i], 0, UINTPTR_MAX, NULL, visit, context);
    }
}

void survey_each_mapping(address_range_visitor *visit, void *context)
{
    page_heap_each_mapping(visit, context);
}
