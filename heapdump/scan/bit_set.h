/* A set of small numbers, in own memory that is backed only where it is used. */
#pragma once

#include "base/own_memory.h"

#include <stdbool.h>

enum { BIT_SET_WORD_BITS = 64 };

/* NULL when out of memory. Free it with own_memory_unmap. */
static inline uint64_t *bit_set_create(size_t limit)
{
    return own_memory_map((limit / BIT_SET_WORD_BITS + 1) * sizeof(uint64_t));
}

static inline bool bit_set_has(const uint64_t *set, size_t number)
{
    return set[number / BIT_SET_WORD_BITS] >> number % BIT_SET_WORD_BITS & 1;
}

/* Returns whether the number is new. */
static inline bool bit_set_add(uint64_t *set, size_t number)
{
    if (bit_set_has(set, number))
        return false;
    set[number / BIT_SET_WORD_BITS] |= UINT64_C(1) << number % BIT_SET_WORD_BITS;
    return true;
}
