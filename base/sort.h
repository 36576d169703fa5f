/* Like qsort, which may call malloc; this is safe in signal handlers and during a heap survey. */
#pragma once

#include <stddef.h>

void sort_in_place(void *items, size_t count, size_t item_bytes,
                   int (*compare)(const void *, const void *));

/* Puts only the first `wanted` items in their places, which is quick if they are few. */
void sort_first(void *items, size_t count, size_t wanted, size_t item_bytes,
                int (*compare)(const void *, const void *));

/* For comparison functions: -1, 0 or 1. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
