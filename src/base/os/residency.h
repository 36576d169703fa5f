/* Asks the kernel how many bytes are resident. Safe in signal handlers, given 5 KiB of stack. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* 0 without /proc. */
size_t residency_of_process(void);

/* The range is page-aligned. Parts that are not mapped may hide their neighbours. */
size_t residency_of_range(uintptr_t start, uintptr_t end);
