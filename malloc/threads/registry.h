/* All heaps, and which thread has which. Any thread. */
#pragma once

#include "malloc/threads/heap.h"

/* The calling thread's heap. Without one it is `no_heap`, whose fast paths are closed. */
extern HIDDEN __thread struct heap *current_heap;
extern HIDDEN struct heap no_heap;

/* Gives the calling thread an unused heap, or a new one. NULL when out of memory. The caller holds
 * the gate of `no_heap`, so whoever holds that sees all the heaps there are. */
struct heap *registry_attach(void);
/* The caller has flushed its caches. */
void registry_detach(void);

/* How many threads have a heap. */
size_t registry_threads(void);

/* Heaps are never freed, so following `next` from here needs no lock. */
struct heap *registry_first(void);

/* Also guards what each heap's fast paths are opened or closed by. */
struct lock *registry_lock(void);

/* In the frozen child of a fork: the other threads are gone. */
void registry_detach_others(void);
