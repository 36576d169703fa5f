/* Gives unused memory back to the kernel. Needs the page heap's lock, and drops it meanwhile. */
#pragma once

#include "base/lock.h"
#include "malloc/pages/region.h"

/* Unused memory that may be resident. Safe without the lock, if stale. */
size_t purge_retained_bytes(void);

/* Purges until no more than this is retained, or nothing more can be. */
void purge_down_to(size_t retained_bytes, struct lock *lock);

/* These units have just become free. If much is retained, the kernel may take the chunks that they
 * complete: the program may now block in a call that hprof does not see. Keeps the lock. */
void purge_offer_chunks(struct region *region, size_t first, size_t units);
