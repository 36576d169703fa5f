/* How much memory is resident, by the kernel's word. Safe anywhere; keeps errno. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* 0 without /proc. */
size_t residency_of_process(void);

/* The range is page-aligned. Parts that are not mapped may hide their neighbours. 0 if the kernel
 * will not say. */
size_t residency_of_range(uintptr_t start, size_t bytes);

/* The same, slower, by the kind of calls that libc's malloc makes wherever /proc allows. */
size_t residency_by_page_table(uintptr_t start, size_t bytes);
