/* Any word may be a number that only looks like a pointer, or one left by an earlier owner of the
 * memory. So doubtful pointers wait until the others have claimed all that they can: those far into
 * a block, and a container's end pointers, which are also the start of the next block. */
#include "heapdump/holders/graph.h"

#include "base/os/memory.h"
#include "base/os/os.h"
#include "heapdump/block_stack.h"
#include "heapdump/heap_observer.h"
#include "heapdump/holders/classes.h"
#include "heapdump/holders/root_list.h"
#include "heapdump/scan/bit_set.h"
#include "heapdump/scan/safe_read.h"
#include "heapdump/scan/walker.h"
#include "sampler/stack/table.h"

#include <errno.h>

enum {
    /* Such as a string's length, an array's count or the counters of make_shared. */
    MAX_HEADER_BYTES = 32,
    SLICE_BYTES = 2048,
    BATCH_LIMIT = SURVEY_PREFETCH_MAX + SLICE_BYTES / sizeof(uintptr_t),
    QUEUE_CHUNK_BLOCKS = 32767,
    BLOCKS_PREFETCHED_AHEAD = 8,
};

_Static_assert((int)STACK_ID_LIMIT <= (int)HOLDERS_SITE_LIMIT, "the tool takes any stack");

/* A block's number, or a root's with this bit. */
#define HOLDER_IS_ROOT (UINT64_C(1) << 63)

struct pointer {
    uint64_t holder;
    size_t offset;
    bool is_found, is_end;
    uint32_t class_number;
    struct survey_block block;
};

struct queued_block {
    uint64_t start : 48;
    uint64_t size : 16; /* LARGE_SIZE if it must be looked up again */
};
enum { LARGE_SIZE = UINT16_MAX };

struct queue_chunk {
    struct queue_chunk *next;
    struct queued_block blocks[QUEUE_CHUNK_BLOCKS];
};

struct graph {
    const struct memory_map *map;
    struct holders_stream *stream;
    struct root_list roots;
    struct address_range heap;
    size_t page_bytes;
    bool has_sites, takes_doubtful, is_rereading, is_out_of_memory;
    /* Bit sets: by the survey's index, by number and by stack ID. */
    uint64_t *reached, *has_doubtful, *known_sites;
    uint32_t *numbers; /* by the survey's index */
    uint32_t numbered, dequeued, written_block;
    bool has_any_doubtful;
    uint64_t written_holder;

    /* Blocks that are yet to be read, by number. Only the front of the walk takes memory. */
    struct queue_chunk *head, *tail;
    size_t taken, added;

    /* What is being read. After a fault the work goes on from here. */
    uint64_t holder;
    uintptr_t holder_start, next, end;
    /* Pointers are looked up in batches, so that their cache misses overlap. */
    size_t count, found_count, classified_count;
    uintptr_t words[BATCH_LIMIT];
    struct pointer pointers[BATCH_LIMIT];
    struct holders_classes classes;
};

/* The queue */

static void enqueue(struct graph *graph, uintptr_t start, size_t size)
{
    if (graph->added == QUEUE_CHUNK_BLOCKS) {
        if (!(graph->tail->next = own_memory_map(sizeof *graph->tail))) {
            graph->is_out_of_memory = true;
            return;
        }
        graph->tail = graph->tail->next;
        graph->added = 0;
    }
    graph->tail->blocks[graph->added++] = (struct queued_block){start, size_min(size, LARGE_SIZE)};
}

static bool queue_is_empty(const struct graph *graph)
{
    return graph->head == graph->tail && graph->taken == graph->added;
}

static struct queued_block dequeue(struct graph *graph)
{
    if (graph->taken == QUEUE_CHUNK_BLOCKS) {
        struct queue_chunk *spent = graph->head;
        graph->head = spent->next;
        graph->taken = 0;
        own_memory_unmap(spent);
    }
    if (graph->taken + BLOCKS_PREFETCHED_AHEAD < QUEUE_CHUNK_BLOCKS) {
        struct queued_block later = graph->head->blocks[graph->taken + BLOCKS_PREFETCHED_AHEAD];
        __builtin_prefetch((const char *)(uintptr_t)later.start);
        __builtin_prefetch((const char *)(uintptr_t)later.start + later.size / 2);
        __builtin_prefetch((const char *)(uintptr_t)later.start + later.size - 1);
    }
    return graph->head->blocks[graph->taken++];
}

/* Records */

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
    }
    return stack;
}

static void put_holder(struct graph *graph, uint64_t holder)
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

static void put_first(struct graph *graph, const struct pointer *pointer, uintptr_t word)
{
    const struct survey_block *block = &pointer->block;
    bit_set_add(graph->reached, block->index);
    graph->numbers[block->index] = graph->numbered++;
    stack_id site = put_site(graph, block);
    put_holder(graph, pointer->holder);
    HOLDERS_PUT(graph->stream, HOLDERS_FIRST, pointer->offset, word - block->start, block->size,
                pointer->class_number, site);
}

/* A batch. A fault abandons the next two functions at any read of the program's memory, so their
 * progress is in memory by then. The fences pair with the handler of safe_read.c. */

static void look_up(void *context)
{
    struct graph *graph = context;
    while (graph->found_count < graph->count) {
        size_t i = graph->found_count++;
        if (i % SURVEY_PREFETCH_MAX == 0 && graph->count - i > 1)
            survey_prefetch(&graph->words[i], size_min(graph->count - i, SURVEY_PREFETCH_MAX),
                            graph->reached);
        atomic_signal_fence(memory_order_seq_cst);
        struct pointer *pointer = &graph->pointers[i];
        pointer->is_found = survey_find(graph->words[i], &pointer->block) &&
                            graph->words[i] - pointer->block.start <= pointer->block.size;
        if (pointer->is_found) {
            __builtin_prefetch((const void *)pointer->block.start);
            __builtin_prefetch(&graph->numbers[pointer->block.index]);
        }
    }
    while (graph->classified_count < graph->count) {
        struct pointer *pointer = &graph->pointers[graph->classified_count++];
        atomic_signal_fence(memory_order_seq_cst);
        if (!pointer->is_found || pointer->block.size < sizeof(uintptr_t) ||
            bit_set_has(graph->reached, pointer->block.index))
            continue;
        uintptr_t first = *(const uintptr_t *)pointer->block.start;
        pointer->class_number = holders_class_of(&graph->classes, first, graph->map, graph->stream);
    }
}

static void read_slice(void *context)
{
    struct graph *graph = context;
    const uintptr_t end = size_min(graph->end, graph->next + SLICE_BYTES);
    const size_t heap_bytes = graph->heap.end - graph->heap.start;
    for (uintptr_t at = graph->next; at < end; at += sizeof(uintptr_t)) {
        atomic_signal_fence(memory_order_seq_cst);
        uintptr_t word = *(const uintptr_t *)at & POINTER_ADDRESS_MASK;
        if (word - graph->heap.start >= heap_bytes)
            continue;
        graph->words[graph->count] = word;
        graph->pointers[graph->count++] =
            (struct pointer){.holder = graph->holder, .offset = at - graph->holder_start};
    }
    graph->next = end;
}

static bool follows(const struct pointer *pointer)
{
    return pointer->holder == pointer[-1].holder &&
           pointer->offset == pointer[-1].offset + sizeof(uintptr_t);
}

/* Of three words in a row that bound one block, the last is its end. A vector has the start first,
 * and a deque or a FILE second. */
static void mark_end_pointers(struct graph *graph, size_t first)
{
    struct pointer *three = &graph->pointers[first];
    const uintptr_t *words = &graph->words[first];
    if (first + 2 >= graph->count || !follows(three + 1) || !follows(three + 2))
        return;
    size_t start = words[1] < words[0];
    const struct survey_block *block = &three[start].block;
    if (!three[start].is_found || three[start].is_end || words[start] != block->start ||
        words[2] != block->start + block->size || words[!start] > words[2])
        return;
    three[2].is_end = true;
    three[1].is_end |= words[1] == words[2];
}

static void follow(struct graph *graph, const struct pointer *pointer, uintptr_t word)
{
    const struct survey_block *block = &pointer->block;
    bool is_doubtful = pointer->is_end || word - block->start > MAX_HEADER_BYTES;
    if (bit_set_has(graph->reached, block->index)) {
        uint32_t number = graph->numbers[block->index];
        if (!is_doubtful && !graph->is_rereading && pointer->holder != number) {
            put_holder(graph, pointer->holder);
            HOLDERS_PUT(graph->stream, HOLDERS_FURTHER, pointer->offset, number);
        }
    } else if (!is_doubtful || graph->takes_doubtful) {
        put_first(graph, pointer, word);
        enqueue(graph, block->start, block->size);
    } else if (!(pointer->holder & HOLDER_IS_ROOT)) {
        bit_set_add(graph->has_doubtful, pointer->holder);
        graph->has_any_doubtful = true;
    }
}

static void follow_batch(struct graph *graph)
{
    while (safe_read_run(look_up, graph)) {
    }
    for (size_t i = 0; i < graph->count; i++) {
        mark_end_pointers(graph, i);
        if (graph->pointers[i].is_found)
            follow(graph, &graph->pointers[i], graph->words[i]);
    }
    graph->count = graph->found_count = graph->classified_count = 0;
}

/* Reading */

static void read_range(uintptr_t start, uintptr_t end, void *context)
{
    struct graph *graph = context;
    graph->next = align_up(start, sizeof(uintptr_t));
    graph->end = align_down(end, sizeof(uintptr_t));
    while (graph->next < graph->end) {
        uintptr_t fault = safe_read_run(read_slice, graph);
        if (fault)
            graph->next = align_up(fault + 1, graph->page_bytes);
        if (graph->count >= SURVEY_PREFETCH_MAX)
            follow_batch(graph);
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

static void read_queue(struct graph *graph)
{
    follow_batch(graph);
    graph->is_rereading = false;
    while (!queue_is_empty(graph) && !graph->stream->error && !graph->is_out_of_memory) {
        struct queued_block next = dequeue(graph);
        struct survey_block block = {.size = next.size};
        if (next.size == LARGE_SIZE)
            survey_find(next.start, &block);
        read_block(graph, graph->dequeued++, next.start, block.size);
        if (queue_is_empty(graph))
            follow_batch(graph);
    }
}

/* Counts a block for the current holder, without reading it. */
static void take_unread(const struct survey_block *block, void *context)
{
    struct graph *graph = context;
    if (bit_set_has(graph->reached, block->index))
        return;
    graph->words[0] = block->start;
    graph->pointers[0] =
        (struct pointer){.holder = graph->holder, .is_found = true, .block = *block};
    graph->count = graph->found_count = 1;
    safe_read_run(look_up, graph);
    graph->count = graph->found_count = graph->classified_count = 0;
    put_first(graph, graph->pointers, block->start);
}

static void read_root(struct graph *graph, size_t number, const struct listed_root *root)
{
    uintptr_t base = root->place == PLACE_WORDS ? (uintptr_t)graph->roots.words.data : 0;
    struct survey_block block;
    graph->holder = number | HOLDER_IS_ROOT;
    graph->holder_start = base + root->range.start;
    if (root->place == PLACE_PROGRAM) {
        memory_map_each_used(graph->map, root->range.start, root->range.end, read_range, graph);
    } else if (root->place != PLACE_BLOCK) {
        read_range(base + root->range.start, base + root->range.end, graph);
    } else if (survey_find(root->range.start, &block)) {
        follow_batch(graph);
        if (!bit_set_has(graph->reached, block.index))
            enqueue(graph, block.start, 0);
        take_unread(&block, graph);
    }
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
    }
    graph->takes_doubtful = graph->is_rereading = true;
    read_roots(graph, RANK_PROGRAM);
    if (graph->has_any_doubtful)
        survey_each_block(reread_if_doubtful, graph);
    read_queue(graph);
    graph->is_rereading = true;
    for (enum root_rank rank = RANK_PROGRAM + 1; rank < RANK_COUNT; rank++)
        read_roots(graph, rank);
    read_queue(graph);

    HOLDERS_PUT(graph->stream, HOLDERS_ROOT, HOLDERS_ROOT_NONE, 0, 0, 0, 0, 0);
    graph->holder = root_count(graph) | HOLDER_IS_ROOT;
    survey_each_block(take_unread, graph);
}

static void free_graph(struct graph *graph)
{
    for (struct queue_chunk *chunk = graph->head, *next; chunk; chunk = next) {
        next = chunk->next;
        own_memory_unmap(chunk);
    }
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
    graph->has_sites = heap_observer_mode().checking >= CHECKING_SITES;
    survey_bounds(&graph->heap.start, &graph->heap.end);
    graph->reached = bit_set_create(survey_index_limit());
    graph->has_doubtful = bit_set_create(survey_index_limit());
    graph->known_sites = bit_set_create(STACK_ID_LIMIT);
    size_t number_bytes =
        align_up((survey_index_limit() + 1) * sizeof *graph->numbers, graph->page_bytes);
    if ((graph->numbers = own_memory_map(number_bytes))) /* dense, and used at random */
        os_set_huge_pages((uintptr_t)graph->numbers, number_bytes, true);
    graph->head = graph->tail = own_memory_map(sizeof *graph->head);
    bool has_memory = graph->numbers && graph->reached && graph->has_doubtful &&
                      graph->known_sites && graph->head &&
                      root_list_make(&graph->roots, sources, stream);
    if (has_memory)
        walk(graph);
    has_memory &= !graph->is_out_of_memory;
    free_graph(graph);
    return has_memory ? 0 : -ENOMEM;
}
