#include "malloc/pages/run_set.h"

#include "malloc/check.h"

/* There is a hint for each length up to this one, the longest page, then one for each doubling. */
enum { EXACT_HINT_ORDER = 3, EXACT_HINTS = 1 << EXACT_HINT_ORDER };

static size_t hint_for(size_t length)
{
    return length <= EXACT_HINTS ? length - 1
                                 : EXACT_HINTS - 1 + log2_floor(length) - EXACT_HINT_ORDER;
}

/* The last ones only fill a vector. */
static const int16_t hint_lengths[RUN_SET_HINTS] = {
    1,   2,   3,    4,    5,    6,    7,     8,         16,        32,        64,        128,
    256, 512, 1024, 2048, 4096, 8192, 16384, INT16_MAX, INT16_MAX, INT16_MAX, INT16_MAX, INT16_MAX,
};

/* The part of a range that lies in the word of its first unit. */
static uint64_t first_word_mask(size_t first, size_t end)
{
    size_t length = size_min(end - first, WORD_BITS);
    return UINT64_MAX >> (WORD_BITS - length) << first % WORD_BITS;
}

static size_t next_word_start(size_t unit)
{
    return align_down(unit, WORD_BITS) + WORD_BITS;
}

static uint64_t word_at(const struct run_set *set, size_t unit, bool member)
{
    return member ? set->bits[unit / WORD_BITS] : ~set->bits[unit / WORD_BITS];
}

size_t run_set_next(const struct run_set *set, size_t first, size_t end, bool member)
{
    for (size_t unit = first; unit < end; unit = next_word_start(unit)) {
        uint64_t word = word_at(set, unit, member) >> unit % WORD_BITS;
        if (word)
            return size_min(unit + (size_t)__builtin_ctzll(word), end);
    }
    return end;
}

size_t run_set_previous(const struct run_set *set, size_t first, size_t end, bool member)
{
    for (; end > first; end = align_down(end - 1, WORD_BITS)) {
        uint64_t word = word_at(set, end - 1, member) << (WORD_BITS - 1 - (end - 1) % WORD_BITS);
        if (word)
            return size_max(end - (size_t)__builtin_clzll(word), first);
    }
    return first;
}

/* A run that is long enough only now starts less than its length before the added units. Looking
 * a word's width to each side spares the hints of long runs when the new one is short. */
static void lower_hints(struct run_set *set, size_t first, size_t end)
{
    size_t low = first - size_min(first, WORD_BITS);
    size_t high = size_min(end + WORD_BITS, RUN_SET_UNITS);
    size_t run_first = run_set_previous(set, low, first, false);
    size_t run_end = run_set_next(set, end, high, false);
    bool may_be_longer = run_first == low || run_end == high;
    size_t most_length = may_be_longer ? RUN_SET_UNITS : run_end - run_first;
    if (most_length >= set->missing_length)
        set->missing_length = 0;
    /* No branches and 16 bits throughout, so that the compiler does eight at once. */
    for (size_t hint = 0; hint < RUN_SET_HINTS; hint++) {
        int16_t length = hint_lengths[hint], start = (int16_t)((int16_t)first - length);
        start = (int16_t)(start > 0 ? start : 0);
        start = (int16_t)(length <= (int16_t)most_length ? start : INT16_MAX);
        set->hints[hint] = (int16_t)(start < set->hints[hint] ? start : set->hints[hint]);
    }
}

void run_set_add(struct run_set *set, size_t first, size_t length)
{
    CHECK(first + length <= RUN_SET_UNITS && run_set_has_none(set, first, length));
    size_t end = first + length;
    for (size_t unit = first; unit < end; unit = next_word_start(unit))
        set->bits[unit / WORD_BITS] |= first_word_mask(unit, end);
    set->count += length;
    lower_hints(set, first, end);
}

size_t run_set_remove(struct run_set *set, size_t first, size_t length)
{
    size_t end = first + length, removed = length;
    for (size_t unit = first; unit < end; unit = next_word_start(unit)) {
        uint64_t mask = first_word_mask(unit, end), *word = &set->bits[unit / WORD_BITS];
        /* Mostly there are none, and baseline x86-64 counts bits by a call. */
        if (mask & ~*word)
            removed -= (size_t)__builtin_popcountll(mask & ~*word);
        *word &= ~mask;
    }
    set->count -= removed;
    return removed;
}

static size_t find_from(const struct run_set *set, size_t unit, size_t length)
{
    for (;;) {
        unit = run_set_next(set, unit, RUN_SET_UNITS, true);
        if (unit + length > RUN_SET_UNITS)
            return RUN_SET_UNITS;
        size_t gap = run_set_next(set, unit, unit + length, false);
        if (gap == unit + length)
            return unit;
        unit = gap;
    }
}

size_t run_set_find(struct run_set *set, size_t length)
{
    if (set->count < length || (set->missing_length && length >= set->missing_length))
        return RUN_SET_UNITS;
    size_t hint = hint_for(length);
    size_t unit = find_from(set, (size_t)set->hints[hint], (size_t)hint_lengths[hint]);
    set->hints[hint] = (int16_t)unit;
    if (length != (size_t)hint_lengths[hint])
        unit = find_from(set, unit, length);
    if (unit == RUN_SET_UNITS)
        set->missing_length = length;
    return unit;
}

size_t run_set_find_aligned(struct run_set *set, size_t length, size_t step)
{
    size_t unit = run_set_find(set, length);
    if (step == 1)
        return unit;
    /* A bit at each multiple of the step, so that one test passes over a word of misplaced runs. */
    uint64_t starts = step < WORD_BITS ? UINT64_MAX / ((UINT64_C(1) << step) - 1) : 1;
    for (unit = align_up(unit, step); unit + length <= RUN_SET_UNITS;) {
        uint64_t word = (word_at(set, unit, true) & starts) >> unit % WORD_BITS;
        if (word & 1 && run_set_has_all(set, unit, length))
            return unit;
        word &= ~UINT64_C(1);
        unit = word ? unit + (size_t)__builtin_ctzll(word) : align_up(next_word_start(unit), step);
    }
    return RUN_SET_UNITS;
}
