/* The store of spans that all threads share, behind one lock. Heaps come here in batches, and only
 * as they grow or shrink. Any thread. */
#pragma once

#include "base/lock.h"
#include "base/own_memory.h"
#include "malloc/span.h"
#include "malloc/statistics.h"

/* Bigger blocks get a mapping of their own. */
#define REGION_MAX_BLOCK_BYTES (32 * MIB)
/* A mapping is made of huge pages, so a block that shrinks to this moves out of its own. */
#define LEAST_MAPPED_BYTES (8 * MIB)

/* Spans come and go as SPAN_SPARE, in lists linked by `next`. NULL means out of memory. */

/* Up to `count` spans of this many units. In a dense page, no block is bigger than the kernel's
 * pages, so using the blocks touches all of it. */
struct span *page_heap_take_pages(size_t units, size_t count, bool is_dense);

struct span *page_heap_take_block(size_t bytes, size_t alignment, enum block_use use);

/* Resizes a large block's span without copying, and returns the block. NULL if that cannot be done.
 */
void *page_heap_resize(struct span *span, size_t bytes);

/* The size of a new span for a large block. */
size_t page_heap_block_bytes(size_t bytes);

/* Takes spans from regions only. */
void page_heap_give(struct span *spans);
void page_heap_give_block(struct span *span);

/* Drops the kernel's pages in this part of a page, which stays the caller's. */
bool page_heap_purge_within(const struct span *span, uintptr_t start, size_t bytes);

/* Gives back the memory that has gone unused since the last call. */
void page_heap_decay(void);
/* About the most that page_heap_decay may yet give back. Takes no lock. */
size_t page_heap_decayable_bytes(void);
/* Gives back all unused memory. */
void page_heap_release(void);
/* Since the start. */
size_t page_heap_released_bytes(void);
void page_heap_set_retention(enum malloc_retention retention);
/* Whether a thread will call page_heap_decay, whatever the program does. */
void page_heap_set_tended(bool is_tended);

/* See huge_pages_restore. */
void page_heap_restore_huge_pages(int64_t now_ns);

/* These three are safe without the lock, if stale. */
enum unit_state { UNIT_FOREIGN, UNIT_FREE, UNIT_TAKEN };
enum unit_state page_heap_unit_state(uintptr_t address);
size_t page_heap_taken_bytes(void);
void page_heap_each_mapping(address_range_visitor *visit, void *context);

struct lock *page_heap_lock(void);
