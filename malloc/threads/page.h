/* Moves blocks between pages and arrays of pointers. Any thread. */
#pragma once

#include "malloc/threads/arena.h"

/* Stores up to `wanted` free blocks of a bin from `blocks` up, the lowest address last. Returns how
 * many: 0 when out of memory. Needs the arena's lock. */
size_t page_take_blocks(struct arena *arena, size_t bin, void **blocks, size_t wanted);

/* The same for one block. It is known to be zero only if it is larger than CLEARED_MAX_BYTES. */
void *page_take_block(struct arena *arena, size_t bin, bool *is_zero);

/* Frees the blocks from `bottom`, which has a NULL below it, to `top`. Takes their arenas' locks.
 */
void page_return_blocks(void **bottom, void **top);

/* Takes over the page that holds this live block, if its arena is still an orphan and not busy, and
 * this one is not rich in such blocks already. */
bool page_adopt(struct arena *arena, void *block);
