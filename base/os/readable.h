/* Asks the kernel whether memory can be read, to avoid a fault. Safe in signal handlers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whether the aligned word can be read, and has this value. */
bool readable_word_is(uintptr_t address, uint32_t value);

/* A run of pages that were found readable, to save asking again. Starts as all zero. */
struct readable_range {
    uintptr_t start;
    size_t bytes;
};

/* Grows the range to cover these bytes, or moves it there if they are far away. */
bool readable_extend(struct readable_range *range, uintptr_t address, size_t bytes);

static inline bool readable_covers(const struct readable_range *range, uintptr_t address,
                                   size_t bytes)
{
    size_t offset = address - range->start;
    return offset < range->bytes && bytes <= range->bytes - offset;
}

static inline bool readable_check(struct readable_range *range, uintptr_t address, size_t bytes)
{
    return readable_covers(range, address, bytes) || readable_extend(range, address, bytes);
}
