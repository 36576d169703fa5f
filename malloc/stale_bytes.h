/* Clears what earlier blocks have left in a new one. Any thread, with no lock held. Keeps errno. */
#pragma once

#include "base/numbers.h"
#include "malloc/span.h"

#include <string.h>

/* Writing this much costs less than asking the kernel about it. */
#define STALE_UNASKED_BYTES (16 * KIB)

/* Makes no untouched page resident, since programs often use only a corner of a buffer. */
void stale_bytes_clear_by_pages(void *start, size_t bytes);

static inline void stale_bytes_clear_for(enum block_use use, void *start, size_t bytes)
{
    if (use == USE_ZEROED || bytes <= STALE_UNASKED_BYTES)
        memset(start, 0, bytes);
    else
        stale_bytes_clear_by_pages(start, bytes);
}
