/* A set of a region's units that finds the lowest run of a given length. The caller locks. */
#pragma once

#include "malloc/span.h"

enum {
    RUN_SET_UNITS = 16384,
    RUN_SET_HINTS = 24,
};

struct run_set {
    size_t count;
    /* There is no run of this length; 0 if that is not known of any. */
    uint16_t missing_length;
    /* No run as long as a hint's length (see run_set.c) starts before that hint. */
    int16_t hints[RUN_SET_HINTS];
    uint64_t bits[RUN_SET_UNITS / WORD_BITS];
};

/* None of the units may be in the set yet. */
void run_set_add(struct run_set *set, size_t first, size_t length);
/* Returns how many of the units were in the set. */
size_t run_set_remove(struct run_set *set, size_t first, size_t length);

/* The first unit of the lowest such run, or RUN_SET_UNITS. */
size_t run_set_find(struct run_set *set, size_t length);
/* The same for a run that starts at a multiple of `step`, which is a power of two. */
size_t run_set_find_aligned(struct run_set *set, size_t length, size_t step);

/* The first unit from `first` that is in the set, or is not; `end` if there is none before it. */
size_t run_set_next(const struct run_set *set, size_t first, size_t end, bool member);
/* One past the last such unit before `end`; `first` if there is none from it. */
size_t run_set_previous(const struct run_set *set, size_t first, size_t end, bool member);

static inline bool run_set_has_all(const struct run_set *set, size_t first, size_t length)
{
    return run_set_next(set, first, first + length, false) == first + length;
}

static inline bool run_set_has_none(const struct run_set *set, size_t first, size_t length)
{
    return run_set_next(set, first, first + length, true) == first + length;
}
