/* The addresses that are being looked up, in ascending order. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct address_set {
    const uint64_t *addresses;
    size_t count;
};

/* The index of the first address that is at least `address`, or the count. */
static inline size_t address_set_first_from(struct address_set set, uint64_t address)
{
    size_t low = 0, high = set.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (set.addresses[middle] < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Linkers leave the DWARF of code that they discard, and move its start to 0 or 1. From there a
 * long function would overlap real code. */
static inline bool is_discarded_code(uint64_t start_address)
{
    return start_address <= 1;
}
