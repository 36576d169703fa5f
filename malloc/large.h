/* Blocks that take a span each. Any thread; `heap` is the caller's, or NULL. */
#pragma once

#include "malloc/pages/page_heap.h"
#include "malloc/threads/heap.h"

/* The size is as requested, and at most `bytes`. NULL when out of memory. */
void *large_take(struct heap *heap, size_t size, size_t bytes, size_t alignment,
                 enum block_use use);
/* What a new block of this size offers. */
size_t large_usable_bytes(size_t size, size_t alignment);

/* For a block that realloc has resized. While such blocks have much room left, they are being kept
 * and not just grown, and the next gets less. */
void large_note_headroom(struct span *span, size_t size);
size_t large_limit_headroom(size_t old_size, size_t size, size_t headroom_bytes);

/* False if a fork is waiting for the caller. */
bool large_give(struct heap *heap, struct span *span, void *block);

/* Resizes without copying and returns the block's start, or NULL if that cannot be done. */
void *large_resize(struct heap *heap, struct span *span, size_t size);
