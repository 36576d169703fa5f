/* The front of a breadth-first walk: a queue that gives its memory back as it is read. */
#pragma once

#include "base/compiler.h"
#include "base/own_memory.h"

enum { QUEUED_MAX_WORDS = 255, QUEUED_MAX_STEP = 63, QUEUE_CHUNK_ITEMS = 32767 };

enum queued_kind {
    /* Found in a block, at the offset `words`. */
    QUEUED_POINTER,
    QUEUED_SPARE_POINTER,
    QUEUED_BLOCK, /* yet to be read; `words` is its size, or 0 if that is too large */
    QUEUED_BOUND, /* of the next block's part in use: its end if `words` is 1, or else its start */
};

struct queued {
    uint64_t address : 48;
    uint64_t words : 8;
    uint64_t kind : 2;
    uint64_t holder_step : 6; /* the block's number, less that of the item before */
};

struct queue_chunk {
    struct queue_chunk *next;
    struct queued items[QUEUE_CHUNK_ITEMS];
};

struct queue {
    struct queue_chunk *head, *tail;
    size_t taken, added;
    bool is_out_of_memory;
};

static inline bool queue_start(struct queue *queue)
{
    return (queue->head = queue->tail = own_memory_map(sizeof *queue->head));
}

static inline void queue_free(struct queue *queue)
{
    for (struct queue_chunk *chunk = queue->head, *next; chunk; chunk = next) {
        next = chunk->next;
        own_memory_unmap(chunk);
    }
}

static inline bool queue_is_empty(const struct queue *queue)
{
    return queue->head == queue->tail && queue->taken == queue->added;
}

ALWAYS_INLINE void queue_add(struct queue *queue, struct queued item)
{
    if (UNLIKELY(queue->added == QUEUE_CHUNK_ITEMS)) {
        if (!(queue->tail->next = own_memory_map(sizeof *queue->tail))) {
            queue->is_out_of_memory = true;
            return;
        }
        queue->tail = queue->tail->next;
        queue->added = 0;
    }
    queue->tail->items[queue->added++] = item;
}

ALWAYS_INLINE struct queued queue_take(struct queue *queue)
{
    if (UNLIKELY(queue->taken == QUEUE_CHUNK_ITEMS)) {
        struct queue_chunk *spent = queue->head;
        queue->head = spent->next;
        queue->taken = 0;
        own_memory_unmap(spent);
    }
    return queue->head->items[queue->taken++];
}

/* An item that comes so much later, or one of zeros. */
ALWAYS_INLINE struct queued queue_peek(const struct queue *queue, size_t distance)
{
    size_t at = queue->taken + distance;
    return at < QUEUE_CHUNK_ITEMS ? queue->head->items[at] : (struct queued){0};
}
