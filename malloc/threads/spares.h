/* A heap's spare spans: emptied pages and freed large blocks, kept so that the page heap's lock is
 * seldom needed. Needs the heap's lock. */
#pragma once

#include "malloc/threads/heap.h"

/* NULL if the heap has none of this length. */
struct span *spares_take(struct heap *heap, size_t units);
/* Goes to the page heap if it must. NULL when out of memory. */
struct span *spares_take_for_page(struct heap *heap, size_t units, bool is_dense);

void spares_add(struct heap *heap, struct span *span);

/* Releases the heap's lock, then returns any spares beyond its share to the page heap. */
void spares_trim_and_unlock(struct heap *heap);

/* Returns them all. Takes the lock itself. */
void spares_release(struct heap *heap);
