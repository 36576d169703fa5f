/* Any word may be a number that only looks like a pointer, or one left by an earlier owner of the
 * memory. So doubtful pointers wait until the others have claimed all that they can: those far into
 * a block, and a container's end pointers, which are also the start of the next block.
 *
 * Blocks lie in no order, so the walk's time goes to cache misses. It fetches a small block only
 * once, on first meeting it, and queues the pointers that it finds there. */
#include "heapdump/holders/graph.h"

#include "base/os/memory.h"
#include "base/os/os.h"
#include "heapdump/block_stack.h"
#include "heapdump/heap_observer.h"
#include "heapdump/holders/classes.h"
#include "heapdump/holders/queue.h"
#include "heapdump/holders/root_list.h"
#include "heapdump/holders/spare.h"
#include "heapdump/scan/bit_set.h"
#include "heapdump/scan/safe_read.h"
#include "heapdump/scan/walker.h"
#include "sampler/python/functions.h"
#include "sampler/python/objects.h"
#include "sampler/stack/table.h"

#include <errno.h>

enum {
    /* Such as a string's length, an array's count or the counters of make_shared. */
    MAX_HEADER_BYTES = 32,
    LINK_BYTES = 2 * sizeof(void *),
    SLICE_WORDS = 256,
    BATCH_LIMIT = SURVEY_BATCH + SLICE_WORDS,
    /* A block with more is queued itself and read again, which bounds the queue. */
    MAX_QUEUED_POINTERS = 6,
    PREFETCHED_AHEAD = 8,
};

_Static_assert((int)STACK_ID_LIMIT <= (int)HOLDERS_SITE_LIMIT, "the tool takes any stack");

/* A block's number, or a root's with this bit. */
#define HOLDER_IS_ROOT (UINT64_C(1) << 63)

#define ALL_ADDRESSES ((struct address_range){0, UINTPTR_MAX})

struct pointer {
    uint64_t holder;
    size_t offset;
    bool is_end, is_spare;
    bool leaves_unread; /* its block is only to be counted */
};

struct graph {
    const struct memory_map *map;
    struct holders_stream *stream;
    struct root_list roots;
    uintptr_t heap_start;
    size_t heap_bytes, page_bytes;
    bool has_sites, takes_doubtful, is_rereading;
    /* Bit sets: by the survey's index, by number and by stack ID. */
    uint64_t *reached, *has_doubtful, *known_sites;
    uint32_t *numbers; /* by the survey's index */
    uint32_t numbered, written_block;
    /* The numbers of the blocks that Python's variables hold. A later pointer to one is mostly the
     * interpreter's, and stale or borrowed. */
    struct address_range python_blocks;
    bool has_any_doubtful;
    uint64_t written_holder;

    struct queue queue;
    uint32_t enqueued_holder, dequeued_holder;

    /* What is being read. After a fault the work goes on from here. */
    uint64_t holder;
    uintptr_t holder_start, next, end;
    struct address_range used; /* the rest is spare capacity */

    /* Pointers are followed in batches, so that their cache misses overlap. */
    size_t count, first_located;
    uintptr_t words[BATCH_LIMIT];
    struct pointer pointers[BATCH_LIMIT];
    size_t place_count, places_followed;
    struct survey_place places[SURVEY_BATCH];
    struct survey_block block; /* at the current place, if `is_described` */
    bool is_described;

    struct holders_classes classes;
    struct python_reader python; /* without an interpreter if there is none */
    uintptr_t checked_pages[PYTHON_CHECKED_PAGES];
};

/* What was read of a block when it was first met. */
struct contents {
    uint32_t class_number;
    bool is_whole; /* it has no pointers but these */
    size_t count;
    struct queued pointers[MAX_QUEUED_POINTERS];
};

/* Records */

static void put_python_line(struct holders_stream *stream, const struct frame *frame)
{
    const struct python_source *source = frame ? python_source_of(frame) : NULL;
    holders_stream_text(stream, source ? source->name : "");
    holders_stream_text(stream, source ? source->file : "");
    HOLDERS_PUT(stream, frame && frame->python.line > 0 ? frame->python.line : 0);
}

static stack_id put_site(struct graph *graph, const struct survey_block *block)
{
    /* Otherwise only the sampled few would have one. */
    stack_id stack = graph->has_sites ? block_stack(block) : STACK_UNSAMPLED_ID;
    if (stack == STACK_UNSAMPLED_ID || stack >= STACK_ID_LIMIT)
        return 0;
    if (bit_set_add(graph->known_sites, stack)) {
        uintptr_t addresses[HOLDERS_MAX_SITE_FRAMES];
        size_t count = stack_table_addresses(stack, addresses, COUNT_OF(addresses));
        HOLDERS_PUT(graph->stream, HOLDERS_SITE, stack, count);
        holders_stream_numbers(graph->stream, addresses, count);
        put_python_line(graph->stream, stack_table_python_frame(stack));
    }
    return stack;
}

ALWAYS_INLINE void put_holder(struct graph *graph, uint64_t holder)
{
    if (holder == graph->written_holder)
        return;
    if (holder & HOLDER_IS_ROOT) {
        HOLDERS_PUT(graph->stream, HOLDERS_FROM_ROOT, holder & ~HOLDER_IS_ROOT);
    } else {
        HOLDERS_PUT(graph->stream, HOLDERS_FROM_BLOCK, (uint32_t)(holder - graph->written_block));
        graph->written_block = holder;
    }
    graph->written_holder = holder;
}

ALWAYS_INLINE uint64_t written_offset(const struct pointer *pointer)
{
    return pointer->offset + (pointer->is_spare ? HOLDERS_OFFSET_IS_SPARE : 0);
}

/* Following a pointer */

ALWAYS_INLINE void enqueue(struct graph *graph, uint32_t holder, struct queued item)
{
    for (; UNLIKELY(holder - graph->enqueued_holder > QUEUED_MAX_STEP);
         graph->enqueued_holder += QUEUED_MAX_STEP)
        queue_add(&graph->queue, (struct queued){.holder_step = QUEUED_MAX_STEP});
    item.holder_step = holder - graph->enqueued_holder;
    graph->enqueued_holder = holder;
    queue_add(&graph->queue, item);
}

ALWAYS_INLINE bool is_within(struct address_range range, uintptr_t address)
{
    return address >= range.start && address < range.end;
}

ALWAYS_INLINE void read_contents(struct graph *graph, struct address_range used,
                                 struct contents *contents)
{
    const uintptr_t *words = (const uintptr_t *)graph->block.start;
    const size_t word_count = graph->block.size / sizeof *words;
    if (word_count)
        contents->class_number = holders_class_of(&graph->classes, words[0]);
    if (word_count > QUEUED_MAX_WORDS)
        return;
    const uintptr_t heap_start = graph->heap_start, heap_bytes = graph->heap_bytes;
    size_t count = 0;
    for (size_t i = 0; i < word_count; i++) {
        uintptr_t word = words[i] & POINTER_ADDRESS_MASK;
        if (word - heap_start >= heap_bytes)
            continue;
        if (count == MAX_QUEUED_POINTERS)
            return;
        contents->pointers[count++] = (struct queued){
            .address = word,
            .words = i,
            .kind = is_within(used, (uintptr_t)&words[i]) ? QUEUED_POINTER : QUEUED_SPARE_POINTER,
        };
    }
    contents->count = count;
    contents->is_whole = true;
}

static bool is_next_word(const struct pointer *pointer)
{
    return pointer->holder == pointer[-1].holder &&
           pointer->offset == pointer[-1].offset + sizeof(uintptr_t);
}

/* Whether the batch has so many pointers of one holder from there on, over so many words. */
ALWAYS_INLINE bool has_run(const struct graph *graph, size_t at, size_t count, size_t words)
{
    const struct pointer *first = &graph->pointers[at];
    return at + count <= graph->count && first[count - 1].holder == first->holder &&
           first[count - 1].offset == first->offset + (words - 1) * sizeof(uintptr_t);
}

ALWAYS_INLINE struct address_range used_part(const struct graph *graph, size_t at)
{
    struct address_range used = {graph->block.start, graph->block.start + graph->block.size};
    if (at + 1 == graph->count || graph->pointers[at + 1].holder != graph->pointers[at].holder)
        return used;
    static const size_t places_in_deque[] = {DEQUE_MAP, DEQUE_START, DEQUE_START + ITERATOR_FIRST,
                                             DEQUE_FINISH, DEQUE_FINISH + ITERATOR_FIRST};
    for (size_t i = 0; i < COUNT_OF(places_in_deque) && places_in_deque[i] <= at; i++) {
        size_t first = at - places_in_deque[i];
        if (has_run(graph, first, DEQUE_POINTERS, DEQUE_POINTERS + 1) &&
            spare_trim_deque(&graph->words[first], &used))
            return used;
    }
    if (has_run(graph, at, VECTOR_WORDS, VECTOR_WORDS))
        spare_trim_vector(&graph->words[at], &used);
    return used;
}

static void enqueue_block(struct graph *graph, uint32_t number, struct address_range used)
{
    const struct survey_block *block = &graph->block;
    size_t words = block->size / sizeof(uintptr_t);
    if (used.start != block->start)
        enqueue(graph, number, (struct queued){.address = used.start, .kind = QUEUED_BOUND});
    if (used.end != block->start + block->size)
        enqueue(graph, number,
                (struct queued){.address = used.end, .words = 1, .kind = QUEUED_BOUND});
    enqueue(graph, number,
            (struct queued){.address = block->start,
                            .words = words > QUEUED_MAX_WORDS ? 0 : words,
                            .kind = QUEUED_BLOCK});
}

ALWAYS_INLINE void claim(struct graph *graph, size_t at, bool may_read)
{
    const struct survey_block *block = &graph->block;
    const struct pointer *pointer = &graph->pointers[at];
    const uintptr_t word = graph->words[at];
    const struct address_range used = used_part(graph, at);
    struct contents contents;
    contents.class_number = contents.count = contents.is_whole = 0;
    if (may_read)
        read_contents(graph, used, &contents);
    atomic_signal_fence(memory_order_seq_cst);

    uint32_t number = graph->numbers[block->index] = graph->numbered++;
    bit_set_add(graph->reached, block->index);
    stack_id site = put_site(graph, block);
    put_holder(graph, pointer->holder);
    HOLDERS_PUT(graph->stream, HOLDERS_FIRST, written_offset(pointer), word - block->start,
                block->size, contents.class_number, site);
    if (pointer->leaves_unread)
        return;
    for (size_t i = 0; i < contents.count; i++)
        enqueue(graph, number, contents.pointers[i]);
    if (!contents.is_whole && block->size >= sizeof word)
        enqueue_block(graph, number, used);
}

/* Of three words in a row that bound one block, the last is its end. A vector has the start first,
 * and a deque or a FILE second. Takes the position of the start. */
ALWAYS_INLINE void mark_end_pointers(struct graph *graph, size_t at)
{
    struct pointer *pointers = &graph->pointers[at];
    const uintptr_t *words = &graph->words[at], end = graph->block.start + graph->block.size;
    if (at + 1 == graph->count || !is_next_word(pointers + 1))
        return;
    if (at + 2 < graph->count && words[2] == end && is_next_word(pointers + 2) &&
        words[1] >= words[0] && words[1] <= end) {
        pointers[2].is_end = true;
        pointers[1].is_end |= words[1] == end;
    } else if (at && words[1] == end && is_next_word(pointers) && words[-1] > words[0] &&
               words[-1] <= end) {
        pointers[1].is_end = true;
    }
}

static bool is_near_pointer(const struct graph *graph, const struct pointer *pointer,
                            uintptr_t address)
{
    uintptr_t holder_start;
    struct survey_block block;
    if (pointer->holder & HOLDER_IS_ROOT) {
        const struct listed_root *roots = (const struct listed_root *)graph->roots.roots.data;
        holder_start = roots[pointer->holder & ~HOLDER_IS_ROOT].range.start;
    } else if (survey_find(address, &block) && bit_set_has(graph->reached, block.index) &&
               graph->numbers[block.index] == pointer->holder) {
        holder_start = block.start;
    } else {
        return false;
    }
    return holder_start + pointer->offset - align_down(address, sizeof address) <= LINK_BYTES;
}

/* The link of an intrusive list or tree may lie anywhere in its block, but it points back. */
static bool is_link(const struct graph *graph, size_t at)
{
    const uintptr_t *link = (const uintptr_t *)graph->words[at];
    if ((uintptr_t)link % sizeof *link ||
        (uintptr_t)link + LINK_BYTES > graph->block.start + graph->block.size)
        return false;
    return is_near_pointer(graph, &graph->pointers[at], link[0]) ||
           is_near_pointer(graph, &graph->pointers[at], link[1]);
}

ALWAYS_INLINE bool is_doubtful_target(struct graph *graph, size_t at, size_t offset, bool may_read)
{
    if (UNLIKELY(graph->python.interpreter) && offset <= PYTHON_MOST_HEADER_BYTES) {
        enum python_target target =
            python_target_at(&graph->python, graph->words[at], graph->block.start,
                             graph->block.start + graph->block.size);
        if (target != PYTHON_TARGET_UNKNOWN)
            return target == PYTHON_TARGET_KEEPS_NOTHING;
    }
    return offset > MAX_HEADER_BYTES &&
           (!may_read || !is_link(graph, at) ||
            (graph->python.interpreter &&
             python_heads_collectors_list(&graph->python, graph->words[at])));
}

ALWAYS_INLINE void follow(struct graph *graph, const struct survey_place *place, bool may_read)
{
    const size_t at = graph->first_located + place->position;
    const struct pointer *pointer = &graph->pointers[at];
    const size_t offset = graph->words[at] - place->start;
    if (offset > graph->block.size)
        return;
    if (!offset && !pointer->is_end)
        mark_end_pointers(graph, at);
    bool is_doubtful = pointer->is_end || is_doubtful_target(graph, at, offset, may_read);
    if (bit_set_has(graph->reached, place->index)) {
        uint32_t number = graph->numbers[place->index];
        if (!is_doubtful && !graph->is_rereading && !is_within(graph->python_blocks, number) &&
            !pointer->leaves_unread && pointer->holder != number) {
            put_holder(graph, pointer->holder);
            HOLDERS_PUT(graph->stream, HOLDERS_FURTHER, written_offset(pointer), number);
        }
    } else if (!is_doubtful || graph->takes_doubtful) {
        claim(graph, at, may_read);
    } else if (!(pointer->holder & HOLDER_IS_ROOT)) {
        bit_set_add(graph->has_doubtful, pointer->holder);
        graph->has_any_doubtful = true;
    }
}

/* A batch. A fault abandons follow_places and read_slice at any read of the program's memory, so
 * their progress is in memory by then. The fences pair with the handler of safe_read.c. */

ALWAYS_INLINE void prefetch(const struct graph *graph, const struct survey_place *place)
{
    __builtin_prefetch(&graph->numbers[place->index]);
    if (graph->has_sites || !bit_set_has(graph->reached, place->index))
        survey_prefetch(place);
}

static void follow_places(void *context)
{
    struct graph *graph = context;
    for (; graph->places_followed < graph->place_count; graph->places_followed++) {
        const struct survey_place *place = &graph->places[graph->places_followed];
        if (graph->places_followed + PREFETCHED_AHEAD < graph->place_count)
            prefetch(graph, place + PREFETCHED_AHEAD);
        graph->is_described = false;
        atomic_signal_fence(memory_order_seq_cst);
        survey_describe(place, &graph->block);
        graph->is_described = true;
        atomic_signal_fence(memory_order_seq_cst);
        follow(graph, place, true);
    }
}

static void follow_unreadable(struct graph *graph)
{
    const struct survey_place *place = &graph->places[graph->places_followed++];
    if (!graph->is_described)
        graph->block = (struct survey_block){
            .start = place->start, .size = place->room_bytes, .index = place->index};
    follow(graph, place, false);
}

static void follow_batch(struct graph *graph)
{
    for (size_t first = 0; first < graph->count; first += SURVEY_BATCH) {
        graph->first_located = first;
        graph->places_followed = 0;
        graph->place_count =
            survey_locate(&graph->words[first], size_min(graph->count - first, SURVEY_BATCH),
                          graph->reached, false, graph->places);
        for (size_t i = 0; i < size_min(graph->place_count, PREFETCHED_AHEAD); i++)
            prefetch(graph, &graph->places[i]);
        while (safe_read_run(follow_places, graph))
            follow_unreadable(graph);
    }
    graph->count = 0;
}

/* Not within a holder's few pointers, which may bound a block together. */
static void follow_batch_if_full(struct graph *graph)
{
    if (graph->count > SURVEY_BATCH - MAX_QUEUED_POINTERS)
        follow_batch(graph);
}

ALWAYS_INLINE void add_pointer(struct graph *graph, uintptr_t word, struct pointer pointer)
{
    graph->words[graph->count] = word;
    graph->pointers[graph->count++] = pointer;
}

/* Reading */

static void read_slice(void *context)
{
    struct graph *graph = context;
    const uintptr_t end = size_min(graph->end, graph->next + SLICE_WORDS * sizeof(uintptr_t));
    for (uintptr_t at = graph->next; at < end; at += sizeof(uintptr_t)) {
        atomic_signal_fence(memory_order_seq_cst);
        uintptr_t word = *(const uintptr_t *)at & POINTER_ADDRESS_MASK;
        if (word - graph->heap_start < graph->heap_bytes)
            add_pointer(graph, word,
                        (struct pointer){.holder = graph->holder,
                                         .offset = at - graph->holder_start,
                                         .is_spare = !is_within(graph->used, at)});
    }
    graph->next = end;
}

static void read_range(uintptr_t start, uintptr_t end, void *context)
{
    struct graph *graph = context;
    graph->next = align_up(start, sizeof(uintptr_t));
    graph->end = align_down(end, sizeof(uintptr_t));
    while (graph->next < graph->end) {
        follow_batch_if_full(graph);
        uintptr_t fault = safe_read_run(read_slice, graph);
        if (fault)
            graph->next = align_up(fault + 1, graph->page_bytes);
    }
}

static void read_block(struct graph *graph, uint32_t number, uintptr_t start, size_t size)
{
    graph->holder = number;
    graph->holder_start = start;
    if (size < graph->page_bytes)
        read_range(start, start + size, graph);
    else
        memory_map_each_used(graph->map, start, start + size, read_range, graph);
}

static void read_queued_block(struct graph *graph, struct queued item)
{
    struct survey_block block = {.size = item.words * sizeof(uintptr_t)};
    if (!item.words)
        survey_find(item.address, &block);
    read_block(graph, graph->dequeued_holder, item.address, block.size);
    graph->used = ALL_ADDRESSES;
}

static void read_queue(struct graph *graph)
{
    struct queue *queue = &graph->queue;
    follow_batch(graph);
    graph->is_rereading = false;
    while (!queue_is_empty(queue) && !graph->stream->error && !queue->is_out_of_memory) {
        struct queued item = queue_take(queue), later = queue_peek(queue, PREFETCHED_AHEAD);
        if (later.kind == QUEUED_BLOCK)
            survey_prefetch(&(struct survey_place){
                .start = later.address, .room_bytes = later.words * sizeof(uintptr_t) + 1});
        if (item.holder_step)
            follow_batch_if_full(graph);
        graph->dequeued_holder += item.holder_step;
        if (item.kind == QUEUED_BLOCK)
            read_queued_block(graph, item);
        else if (item.kind == QUEUED_BOUND)
            *(item.words ? &graph->used.end : &graph->used.start) = item.address;
        else
            add_pointer(graph, item.address,
                        (struct pointer){.holder = graph->dequeued_holder,
                                         .offset = item.words * sizeof(uintptr_t),
                                         .is_spare = item.kind == QUEUED_SPARE_POINTER});
        if (queue_is_empty(queue))
            follow_batch(graph);
    }
}

/* Counts a block for the current holder, without following its pointers. */
static void take_unread(const struct survey_block *block, void *context)
{
    struct graph *graph = context;
    follow_batch_if_full(graph);
    add_pointer(graph, block->start,
                (struct pointer){.holder = graph->holder, .leaves_unread = true});
}

static void read_root(struct graph *graph, size_t number, const struct listed_root *root)
{
    uintptr_t base = root->place == PLACE_WORDS ? (uintptr_t)graph->roots.words.data : 0;
    struct survey_block block;
    graph->holder = number | HOLDER_IS_ROOT;
    graph->holder_start = base + root->range.start;
    if (root->place == PLACE_PROGRAM)
        memory_map_each_used(graph->map, root->range.start, root->range.end, read_range, graph);
    else if (root->place != PLACE_BLOCK)
        read_range(base + root->range.start, base + root->range.end, graph);
    else if (survey_find(root->range.start, &block))
        take_unread(&block, graph);
}

static size_t root_count(const struct graph *graph)
{
    return graph->roots.roots.bytes / sizeof(struct listed_root);
}

static void read_roots(struct graph *graph, enum root_rank rank)
{
    const struct listed_root *roots = (const struct listed_root *)graph->roots.roots.data;
    for (size_t i = 0; i < root_count(graph); i++) {
        if (roots[i].rank == rank)
            read_root(graph, i, &roots[i]);
    }
}

static void reread_if_doubtful(const struct survey_block *block, void *context)
{
    struct graph *graph = context;
    uint32_t number = graph->numbers[block->index];
    if (bit_set_has(graph->reached, block->index) && bit_set_has(graph->has_doubtful, number))
        read_block(graph, number, block->start, block->size);
}

static void walk(struct graph *graph)
{
    for (enum root_rank rank = 0; rank < RANK_COUNT; rank++) {
        read_roots(graph, rank);
        read_queue(graph);
        if (rank == RANK_PROGRAM)
            graph->python_blocks.start = graph->numbered;
        else if (rank <= RANK_PYTHON_LOCALS)
            graph->python_blocks.end = graph->numbered;
    }
    graph->takes_doubtful = graph->is_rereading = true;
    for (enum root_rank rank = 0; rank < RANK_LIBRARIES; rank++)
        read_roots(graph, rank);
    if (graph->has_any_doubtful)
        survey_each_block(reread_if_doubtful, graph);
    read_queue(graph);
    graph->is_rereading = true;
    for (enum root_rank rank = RANK_LIBRARIES; rank < RANK_COUNT; rank++)
        read_roots(graph, rank);
    read_queue(graph);

    HOLDERS_PUT(graph->stream, HOLDERS_ROOT, HOLDERS_ROOT_NONE, 0, 0, 0, 0, 0);
    holders_stream_text(graph->stream, "");
    graph->holder = root_count(graph) | HOLDER_IS_ROOT;
    survey_each_unmarked_block(graph->reached, take_unread, graph);
    follow_batch(graph);
}

static void free_graph(struct graph *graph)
{
    queue_free(&graph->queue);
    own_memory_unmap(graph->numbers);
    own_memory_unmap(graph->reached);
    own_memory_unmap(graph->has_doubtful);
    own_memory_unmap(graph->known_sites);
    root_list_free(&graph->roots);
    own_memory_unmap(graph);
}

int holders_graph_write(const struct root_sources *sources, struct holders_stream *stream)
{
    struct graph *graph = own_memory_map(sizeof *graph);
    if (!graph)
        return -ENOMEM;
    graph->map = sources->map;
    graph->stream = stream;
    graph->page_bytes = os_page_bytes();
    graph->written_holder = UINT64_MAX;
    graph->used = ALL_ADDRESSES;
    graph->python.checked_pages = graph->checked_pages;
    graph->has_sites = heap_observer_mode().checking >= CHECKING_SITES;
    uintptr_t heap_end = 0;
    survey_bounds(&graph->heap_start, &heap_end);
    graph->heap_bytes = heap_end - graph->heap_start;
    holders_classes_start(&graph->classes, sources->map, stream);
    graph->reached = survey_create_marks();
    graph->has_doubtful = bit_set_create(survey_index_limit());
    graph->known_sites = bit_set_create(STACK_ID_LIMIT);
    size_t number_bytes =
        align_up((survey_index_limit() + 1) * sizeof *graph->numbers, graph->page_bytes);
    if ((graph->numbers = own_memory_map(number_bytes))) /* dense, and used at random */
        os_set_huge_pages((uintptr_t)graph->numbers, number_bytes, true);
    bool has_memory = graph->numbers && graph->reached && graph->has_doubtful &&
                      graph->known_sites && queue_start(&graph->queue) &&
                      root_list_make(&graph->roots, sources, stream, &graph->python);
    if (has_memory)
        walk(graph);
    has_memory &= !graph->queue.is_out_of_memory;
    free_graph(graph);
    return has_memory ? 0 : -ENOMEM;
}
