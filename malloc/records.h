/* Memory for the allocator's bookkeeping. Never unmapped, so a stale pointer to a record is safe to
 * read. Any thread; takes the innermost lock. */
#pragma once

#include "base/lock.h"
#include "malloc/span.h"

/* Zeroed, aligned to a cache line, and never freed. NULL when out of memory, like the others. */
void *records_take_permanent(size_t bytes);

struct span *records_take_span(void);
void records_give_span(struct span *span);

/* An array of 2^order pointers. */
enum { RECORDS_MAX_ARRAY_ORDER = 13 };
void **records_take_array(unsigned order);
void records_give_array(void **array, unsigned order);

struct lock *records_lock(void);
