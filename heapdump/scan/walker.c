#include "heapdump/scan/walker.h"

#include "base/compiler.h"
#include "base/numbers.h"
#include "base/os/os.h"
#include "base/settings.h"
#include "heapdump/scan/safe_read.h"

enum { PREFETCHED_AHEAD = 8 };

typedef uintptr_t any_word __attribute__((aligned(1), may_alias));

void walker_start_within(struct walker *walker, const struct memory_map *map,
                         struct address_range heap)
{
    *walker = (struct walker){
        .map = map,
        .heap_start = heap.start,
        .heap_bytes = heap.end > heap.start ? heap.end - heap.start : 0,
        .page_bytes = os_page_bytes(),
        .stride_bytes = (size_t)1 << log2_floor(settings.leak_pointer_alignment_bytes),
        .max_offset_bytes = settings.leak_max_pointer_offset_bytes == SETTING_UNSET
                                ? SIZE_MAX
                                : (size_t)settings.leak_max_pointer_offset_bytes,
    };
}

void walker_start(struct walker *walker, const struct memory_map *map, const uint64_t *reached)
{
    struct address_range heap = {0};
    survey_bounds(&heap.start, &heap.end);
    walker_start_within(walker, map, heap);
    walker->reached = reached;
}

void walker_free(struct walker *walker)
{
    own_array_free(&walker->work);
}

ALWAYS_INLINE void push(uintptr_t start, uintptr_t end, void *context)
{
    struct walker *walker = context;
    struct own_array *work = &walker->work;
    if (LIKELY(work->capacity - work->bytes >= sizeof(struct address_range))) {
        work->bytes += sizeof(struct address_range);
    } else if (!own_array_extend(work, sizeof(struct address_range))) {
        walker->is_out_of_memory = true;
        return;
    }
    ((struct address_range *)(work->data + work->bytes))[-1] = (struct address_range){start, end};
}

static void push_used(uintptr_t start, uintptr_t end, void *walker)
{
    push(start, end, walker);
}

void walker_add_range(uintptr_t start, uintptr_t end, void *context)
{
    struct walker *walker = context;
    memory_map_each_used(walker->map, align_up(start, walker->stride_bytes), end, push_used,
                         walker);
}

ALWAYS_INLINE void add_block(struct walker *walker, const struct survey_block *block)
{
    if (UNLIKELY(block->size >= walker->page_bytes))
        walker_add_range(block->start, block->start + block->size, walker);
    else if (block->size >= sizeof(uintptr_t))
        push(block->start, block->start + block->size, walker);
}

void walker_add_block(struct walker *walker, const struct survey_block *block)
{
    add_block(walker, block);
}

void walker_add_own(struct walker *walker, const void *words, size_t bytes)
{
    if (bytes)
        push((uintptr_t)words, (uintptr_t)words + bytes, walker);
}

/* A pointer just past a block keeps it too. A sampled block has slack, so that such a pointer does
 * not lie in the next one. */
ALWAYS_INLINE bool keeps_alive(const struct walker *walker, uintptr_t address,
                               const struct survey_block *block)
{
    return address - block->start <= size_min(block->size, walker->max_offset_bytes);
}

/* A fault abandons the next functions at any read of the program's memory, so the walker's
 * state is in memory by then. Their fences pair with the handler of safe_read.c. */

/* Collects the words that start in the range's first slice. */
static void read_slice(struct walker *walker, struct address_range range)
{
    const size_t heap_bytes = walker->heap_bytes, stride_bytes = walker->stride_bytes;
    size_t slice_bytes = (WALKER_SLICE_WORDS - 1) * stride_bytes + sizeof(uintptr_t);
    if (UNLIKELY(range.end - range.start > slice_bytes)) {
        push(range.start + WALKER_SLICE_WORDS * stride_bytes, range.end, walker);
        range.end = range.start + slice_bytes;
    }
    walker->reading = range;
    const uintptr_t heap_start = walker->heap_start, last = range.end - sizeof(uintptr_t);
    size_t count = walker->word_count;
    for (uintptr_t at = range.start; at <= last; at += stride_bytes) {
        atomic_signal_fence(memory_order_seq_cst);
        uintptr_t word = *(const any_word *)at & POINTER_ADDRESS_MASK;
        /* No branch, since the CPU could not predict it. */
        walker->words[count] = word;
        count += word - heap_start < heap_bytes;
        walker->word_count = count;
    }
}

static void follow_places(struct walker *walker)
{
    while (walker->places_followed < walker->place_count) {
        const struct survey_place *place = &walker->places[walker->places_followed++];
        if (walker->places_followed + PREFETCHED_AHEAD <= walker->place_count)
            survey_prefetch(place + PREFETCHED_AHEAD);
        atomic_signal_fence(memory_order_seq_cst);
        struct survey_block block;
        survey_describe(place, &block);
        if (keeps_alive(walker, walker->batch[place->position], &block) &&
            walker->claim(&block, walker->context))
            add_block(walker, &block);
    }
}

static void follow_words(struct walker *walker)
{
    walker->reading = (struct address_range){0};
    for (follow_places(walker); walker->words_followed < walker->word_count;
         follow_places(walker)) {
        size_t count = size_min(walker->word_count - walker->words_followed, SURVEY_BATCH);
        walker->batch = &walker->words[walker->words_followed];
        walker->words_followed += count;
        walker->places_followed = 0;
        walker->place_count =
            survey_locate(walker->batch, count, walker->reached, true, walker->places);
        for (size_t i = 0; i < size_min(walker->place_count, PREFETCHED_AHEAD); i++)
            survey_prefetch(&walker->places[i]);
    }
    walker->word_count = walker->words_followed = 0;
}

static struct address_range pop(struct own_array *work)
{
    work->bytes -= sizeof(struct address_range);
    const struct address_range *top = (struct address_range *)(work->data + work->bytes);
    /* What has waited for long has left the cache again. */
    if (work->bytes >= PREFETCHED_AHEAD * sizeof *top) {
        struct address_range later = top[-PREFETCHED_AHEAD];
        survey_prefetch(
            &(struct survey_place){.start = later.start, .room_bytes = later.end - later.start});
    }
    return *top;
}

static void walk_all(void *context)
{
    struct walker *walker = context;
    for (follow_words(walker); walker->work.bytes; follow_words(walker)) {
        while (walker->work.bytes && walker->word_count < SURVEY_BATCH)
            read_slice(walker, pop(&walker->work));
    }
}

static void run_past_faults(struct walker *walker, void (*function)(void *walker))
{
    for (uintptr_t fault = 0; (fault = safe_read_run(function, walker));) {
        uintptr_t next_page = align_up(fault + 1, walker->page_bytes);
        if (next_page > walker->reading.start && next_page < walker->reading.end)
            push(next_page, walker->reading.end, walker);
    }
}

void walker_run(struct walker *walker, walker_claim *claim, void *context)
{
    walker->claim = claim;
    walker->context = context;
    run_past_faults(walker, walk_all);
}

static void collect_all(void *context)
{
    struct walker *walker = context;
    for (;; read_slice(walker, pop(&walker->work))) {
        if (walker->word_count && !own_array_append(walker->context, walker->words,
                                                    walker->word_count * sizeof *walker->words))
            walker->is_out_of_memory = true;
        walker->word_count = 0;
        if (!walker->work.bytes)
            return;
    }
}

void walker_collect(struct walker *walker, struct own_array *words)
{
    walker->context = words;
    run_past_faults(walker, collect_all);
}
