/* realloc. Any thread. */
#pragma once

#include "malloc/allocate.h"

/* A block that outgrows its room will likely do so again, so it moves to one with half as much
 * more. A caller that asks for that much does its own planning. */
static inline size_t resize_headroom_bytes(size_t old_bytes, size_t size)
{
    enum { SMALLEST_BYTES = 256 };
    size_t roomy_bytes = old_bytes + old_bytes / 2;
    return old_bytes >= SMALLEST_BYTES && size > old_bytes && size < roomy_bytes
               ? roomy_bytes - size
               : 0;
}

/* Whether a small block is worth keeping for a new size. */
static inline bool resize_fits(size_t block_bytes, size_t size)
{
    return size <= block_bytes && size + MIN_ALIGNMENT > block_bytes / 2;
}

/* The size is not 0. Sets errno and keeps the block when it returns NULL. */
__attribute__((nonnull)) void *resize(void *block, struct request *request);
