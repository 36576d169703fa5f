/* The heap's address space as MallocExtension::Ranges shows it. Any thread. No lock is held, so the
 * visitor may allocate, and the picture is approximate while anyone does. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* base::MallocRange. */
struct heap_range {
    uintptr_t address;
    size_t bytes;
    enum { RANGE_IN_USE, RANGE_FREE, RANGE_UNMAPPED } type;
    double used_fraction;
};

typedef void heap_range_visitor(void *context, const struct heap_range *range);

void heap_ranges_each(heap_range_visitor *visit, void *context);
