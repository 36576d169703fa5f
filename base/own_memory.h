/* Mappings for hprof's own data. They are listed, so that the leak scan can tell them from the
 * program's. Lock-free: safe from any thread, in signal handlers and across fork. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zeroed and page-aligned, and resident only once touched. But all of it counts against the
 * program's limits and under mlockall, so map what is needed now: own_table.h and own_array.h grow.
 * NULL when the kernel refuses. */
void *own_memory_map(size_t bytes);
/* Takes a result of own_memory_map, or NULL. */
void own_memory_unmap(void *start);

/* Maps for good unless that is done; threads may race. Returns `*start`, which may still be NULL.
 */
void *own_memory_map_once(void *_Atomic *start, size_t bytes);

/* The lowest address of a stack, which has a guard page below it. NULL when the kernel refuses. */
char *own_memory_map_stack(size_t bytes);
void own_memory_unmap_stack(char *stack);

typedef void address_range_visitor(uintptr_t start, uintptr_t end, void *context);

/* In no particular order. */
void own_memory_each(address_range_visitor *visit, void *context);

/* Under a limit on memory, sets some aside, so that a program that dies of the limit still gets its
 * profiles. Call the first once. From the second on, the reserve serves when the kernel refuses. */
void own_memory_keep_reserve(void);
void own_memory_open_reserve(void);
