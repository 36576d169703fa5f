/* Any word may be a number that only looks like a pointer, or one left by an earlier owner of the
 * memory. So doubtful pointers wait until the others have claimed all that they can: those far into
 * a block, and a container's end pointers, which are also the start of the next block. */
#include "heapdump/holders/graph.h"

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

/* A block's index, or a root's number with this bit. */
#define HOLDER_IS_ROOT (UINT64_C(1) << 63)

struct pointer {
    uint64_t holder;
    size_t offset;
    bool is_found, is_end;
    uint32_t class_number;
    struct survey_block block;
};

struct queue_chunk {
    struct queue_chunk *next;
    uintptr_t starts[QUEUE_CHUNK_BLOCKS];
};

struct graph {
    const struct memory_map *map;
    struct holders_stream *stream;
    struct root_list roots;
    struct address_range heap;
    bool has_sites, takes_doubtful, is_rereading, is_out_of_memory;
    /* Bit sets. The first two go by block index, the last by stack ID. */
    uint64_t *reached, *has_doubtful, *known_sites;
    uint64_t written_holder;

    /* Blocks that are yet to be read. Only the front of the walk takes memory. */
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

static void enqueue(struct graph *graph, uintptr_t start)
{
    if (graph->added == QUEUE_CHUNK_BLOCKS) {
        if (!(graph->tail->next = own_memory_map(sizeof *graph->tail))) {
            graph->is_out_of_memory = true;
            return;
        }
        graph->tail = graph->tail->next;
        graph->added = 0;
    }
    graph->tail->starts[graph->added++] = start;
}

/* Returns 0 if it is empty. */
static uintptr_t dequeue(struct graph *graph)
{
    if (graph->head == graph->tail && graph->taken == graph->added)
        return 0;
    if (graph->taken == QUEUE_CHUNK_BLOCKS) {
        struct queue_chunk *spent = graph->head;
        graph->head = spent->next;
        graph->taken = 0;
        own_memory_unmap(spent);
    }
    if (graph->taken + BLOCKS_PREFETCHED_AHEAD < QUEUE_CHUNK_BLOCKS)
        __builtin_prefetch((void *)graph->head->starts[graph->taken + BLOCKS_PREFETCHED_AHEAD]);
    return graph->head->starts[graph->taken++];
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
    if (holder != graph->written_holder)
        HOLDERS_PUT(graph->stream, holder & HOLDER_IS_ROOT ? HOLDERS_FROM_ROOT : HOLDERS_FROM_BLOCK,
                    holder & ~HOLDER_IS_ROOT);
    graph->written_holder = holder;
}

static void put_first(struct graph *graph, const struct pointer *pointer, uintptr_t word)
{
    const struct survey_block *block = &pointer->block;
    stack_id site = put_site(graph, block);
    put_holder(graph, pointer->holder);
    HOLDERS_PUT(graph->stream, HOLDERS_FIRST, pointer->offset, block->index, word - block->start,
                block->size, pointer->class_number, site);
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
        if (pointer->is_found)
            __builtin_prefetch((const void *)pointer->block.start);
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
        if (!is_doubtful && !graph->is_rereading && pointer->holder != block->index) {
            put_holder(graph, pointer->holder);
            HOLDERS_PUT(graph->stream, HOLDERS_FURTHER, pointer->offset, block->index);
        }
    } else if (!is_doubtful || graph->takes_doubtful) {
        bit_set_add(graph->reached, block->index);
        put_first(graph, pointer, word);
        enqueue(graph, block->start);
    } else if (!(pointer->holder & HOLDER_IS_ROOT)) {
        bit_set_add(graph->has_doubtful, pointer->holder);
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
            graph->next = align_up(fault + 1, os_page_bytes());
        if (graph->count >= SURVEY_PREFETCH_MAX)
            follow_batch(graph);
    }
}

static void read_block(struct graph *graph, const struct survey_block *block)
{
    graph->holder = block->index;
    graph->holder_start = block->start;
    if (block->size < os_page_bytes())
        read_range(block->start, block->start + block->size, graph);
    else
        memory_map_each_used(graph->map, block->start, block->start + block->size, read_range,
                             graph);
}

static void read_queue(struct graph *graph)
{
    follow_batch(graph);
    graph->is_rereading = false;
    while (!graph->stream->error) {
        uintptr_t start = dequeue(graph);
        struct survey_block block;
        if (start && survey_find(start, &block))
            read_block(graph, &block);
        else if (graph->count)
            follow_batch(graph);
        else if (!start)
            return;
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
    bit_set_add(graph->reached, block->index);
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
    if (bit_set_has(graph->has_doubtful, block->index))
        read_block(graph, block);
}

static void walk(struct graph *graph)
{
    for (enum root_rank rank = 0; rank < RANK_COUNT; rank++) {
        read_roots(graph, rank);
        read_queue(graph);
    }
    graph->takes_doubtful = graph->is_rereading = true;
    read_roots(graph, RANK_PROGRAM);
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
    graph->written_holder = UINT64_MAX;
    graph->has_sites = heap_observer_mode().checking >= CHECKING_SITES;
    survey_bounds(&graph->heap.start, &graph->heap.end);
    graph->reached = bit_set_create(survey_index_limit());
    graph->has_doubtful = bit_set_create(survey_index_limit());
    graph->known_sites = bit_set_create(STACK_ID_LIMIT);
    graph->head = graph->tail = own_memory_map(sizeof *graph->head);
    bool has_memory = graph->reached && graph->has_doubtful && graph->known_sites && graph->head &&
                      root_list_make(&graph->roots, sources, stream);
    if (has_memory)
        walk(graph);
    has_memory &= !graph->is_out_of_memory;
    free_graph(graph);
    return has_memory ? 0 : -ENOMEM;
}
