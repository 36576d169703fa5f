/* Gives back the free memory inside pages that are in use. The caller is inside its gate. */
#pragma once

#include "malloc/threads/arena.h"

/* Every kernel page that holds only free blocks. Returns how many bytes those are. */
size_t trim_arena(struct arena *arena);

enum trim_occasion { TRIM_IN_TIME, TRIM_AT_PEAK };

/* Call now and then: does so in the pages that have given no block out since last time, if there is
 * much to gain. */
void trim_unused_pages(struct arena *arena, enum trim_occasion occasion);

/* At most what trim_unused_pages may yet give back. Takes no lock. */
size_t trim_pending_bytes(const struct arena *arena);
