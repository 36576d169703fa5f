/* Moves blocks between pages and arrays of pointers. Any thread. */
#pragma once

#include "malloc/threads/heap.h"

/* Stores up to `wanted` free blocks of a bin from `blocks` up, the lowest address last. Returns how
 * many: 0 when out of memory. Needs the heap's lock. */
size_t page_take_blocks(struct heap *heap, size_t bin, void **blocks, size_t wanted);

/* Frees the blocks from `bottom` to `*top`, whichever heaps they are from. Takes their locks, and
 * lowers `*top` under them, so that a frozen heap never has a block in both places. */
void page_return_blocks(void **bottom, void ***top);

/* Takes over the page that holds this live block, if its heap is still an orphan and not busy, and
 * this one is not rich in such blocks already. */
bool page_adopt(struct heap *heap, void *block);
