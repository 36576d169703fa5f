/* All heaps, and which thread has which. Any thread. */
#pragma once

#include "malloc/threads/heap.h"

enum { MAX_HEAPS = 1 << 18 };

/* The calling thread's heap. Without one it is `no_heap`, whose fast paths are closed. */
extern HIDDEN __thread struct heap *current_heap;
extern HIDDEN struct heap no_heap;

/* By heap number: no thread has this heap, so any may take its pages over. */
extern HIDDEN atomic_bool heap_is_orphan[MAX_HEAPS];

static inline bool registry_is_orphan(page_key key)
{
    return atomic_load_explicit(&heap_is_orphan[page_key_heap(key)], memory_order_relaxed);
}

/* Gives the calling thread an orphan, or a new heap. NULL when out of memory. */
struct heap *registry_attach(void);
/* The caller has flushed its caches. */
void registry_detach(void);

/* The heap that serves uncached blocks. It is no thread's, yet no orphan. NULL when out of memory.
 */
struct heap *registry_common_heap(void);

/* How many threads have a heap. */
size_t registry_threads(void);

/* Each thread's share of a budget for all, within bounds. */
size_t registry_share(size_t total, size_t least, size_t most);

/* Heaps are never freed, so following `next` from here needs no lock. */
struct heap *registry_first(void);

/* Also guards what each heap's fast paths are opened or closed by. */
struct lock *registry_lock(void);

/* In the frozen child of a fork: the other threads are gone. */
void registry_orphan_others(void);
