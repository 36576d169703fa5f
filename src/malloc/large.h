/* Blocks that take a span each. Any thread; `heap` is the caller's, or NULL. */
#pragma once

#include "malloc/pages/page_heap.h"
#include "malloc/threads/heap.h"

/* NULL when out of memory. */
struct span *large_take(struct heap *heap, size_t size, size_t alignment, enum block_use use);
void large_give(struct heap *heap, struct span *span);
