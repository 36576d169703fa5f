/* The block sizes that pages hold: steps of 16 bytes up to 256, then eight to each doubling.
 * From 4 KiB on there are five, each one cache line longer, so that equal buffers fall into
 * different cache sets. A few more serve requests for a wider alignment.
 * Constant, so safe anywhere. */
#pragma once

#include "base/compiler.h"
#include "base/numbers.h"

#include <stdbool.h>

enum {
    MIN_ALIGNMENT = 16,
    /* Using such blocks touches every kernel page under them. */
    DENSE_MAX_BYTES = 4096 + 64,
    /* calloc writes all of such a block. A bigger one is left untouched if its memory is new. */
    CLEARED_MAX_BYTES = 8192 + 64,
    /* Up to here, a multiple of any alignment is in a class of that alignment. */
    ALIGNED_MAX_BYTES = 3840,
    SMALL_MAX_BYTES = 64 * 1024,
    /* Class 0 stands for none: its caches are always empty. */
    NO_CLASS = 0,
    FIRST_ALIGNED_CLASS = 69,
    CLASS_COUNT = 82,
    /* A bin is a class of plain blocks or, from CLASS_COUNT up, of sampled ones. */
    BIN_COUNT = 2 * CLASS_COUNT,
};

/* A table from size to class. It reaches past the small sizes, as far as a byte countdown does, so
 * that one comparison in malloc does for both. */
enum {
    CLASS_TABLE_MAX_BYTES = 1024 * 1024,
    CLASS_TABLE_STEPS = CLASS_TABLE_MAX_BYTES / MIN_ALIGNMENT + 2 /* with room for slack */
};

extern HIDDEN const uint8_t size_class_table[CLASS_TABLE_STEPS];
extern HIDDEN const uint32_t size_class_bytes[CLASS_COUNT];

static inline size_t size_class_step(size_t size)
{
    return (size + MIN_ALIGNMENT - 1) / MIN_ALIGNMENT;
}

/* For up to CLASS_TABLE_MAX_BYTES. NO_CLASS for 0, and above SMALL_MAX_BYTES. */
static inline size_t size_class_of(size_t size)
{
    return size_class_table[size_class_step(size)];
}

static inline bool bin_is_sampled(size_t bin)
{
    return bin >= CLASS_COUNT;
}

static inline size_t bin_block_bytes(size_t bin)
{
    return size_class_bytes[bin_is_sampled(bin) ? bin - CLASS_COUNT : bin];
}

/* The first class that holds the size at a multiple of the alignment, or NO_CLASS. */
size_t size_class_aligned(size_t size, size_t alignment);

/* How many units a page of this block size takes. */
size_t size_class_page_units(size_t block_bytes);

/* Whether its blocks need no more alignment than a colour keeps. */
bool size_class_is_coloured(size_t block_bytes);
