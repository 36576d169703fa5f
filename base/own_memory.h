/* Mappings for hprof's own data. They are listed, so that the leak scan can tell them from the
 * program's. Lock-free: safe from any thread, in signal handlers and across fork. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Zeroed and page-aligned, backed only once touched. NULL when the kernel refuses. */
void *own_memory_map(size_t bytes);
/* Takes a result of own_memory_map, or NULL. */
void own_memory_unmap(void *start);

typedef void address_range_visitor(uintptr_t start, uintptr_t end, void *context);

/* In no particular order. */
void own_memory_each(address_range_visitor *visit, void *context);
