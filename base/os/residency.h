/* How much memory is resident, by the kernel's word. Safe anywhere; keeps errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* These four are 0 without /proc. */
size_t residency_of_process(void);
size_t residency_of_anonymous(void);
size_t residency_of_shared_memory(void);
size_t residency_peak_of_process(void);

/* The range is page-aligned. Parts that are not mapped may hide their neighbours. All of it if the
 * kernel will not say. */
size_t residency_of_range(uintptr_t start, size_t bytes);

/* The same, and says it of each page. */
size_t residency_of_pages(uintptr_t start, size_t bytes, bool *is_resident);

/* The same, slower, by the kind of calls that libc's malloc makes wherever /proc allows. 0 if the
 * kernel will not say. */
size_t residency_by_page_table(uintptr_t start, size_t bytes);

/* The same, without pages that were only read or that a fork shares, if the kernel tells. */
size_t residency_of_written(uintptr_t start, size_t bytes);

/* Whether the machine has any page in swap. If not, a page that is not resident reads as zero. True
 * if the kernel will not say. */
bool residency_swap_is_used(void);
