/* Gives unused memory back to the kernel. Needs the page heap's lock, and drops it meanwhile. */
#pragma once

#include "base/lock.h"

#include <stddef.h>

/* Unused memory that may be resident. Safe without the lock, if stale. */
size_t purge_retained_bytes(void);

/* Purges until no more than this is retained, or nothing more can be. Chunks that are partly used
 * are left alone once no more than `spared_bytes` is. */
void purge_down_to(size_t retained_bytes, size_t spared_bytes, struct lock *lock);

/* Lets the kernel take all wholly unused chunks when it needs memory. Keeps the lock. */
void purge_offer_chunks(void);
