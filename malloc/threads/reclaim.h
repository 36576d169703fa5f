/* Takes free memory back from threads, arenas and pages, and gives it to the kernel. Any thread
 * that holds no allocator lock. */
#pragma once

#include "malloc/threads/heap.h"

/* All that can be. Returns how many bytes that was. Safe in a signal handler that has interrupted a
 * fast path. */
size_t reclaim_all(void);

/* Call now and then: what has gone unused for a while. `heap` is the caller's, or NULL. */
void reclaim_unused(struct heap *heap, int64_t now_ns);

bool reclaim_is_due(int64_t now_ns);

/* Whether there is enough free memory to be worth waking up for. Takes no lock. */
bool reclaim_has_work(void);

/* Call now and then. When the heap reaches a new peak, gives back the inside of sparse pages that
 * have gone unused since the last one: their size class is no longer wanted. */
void reclaim_if_grown(struct heap *heap);
