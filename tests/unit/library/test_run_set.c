#include "malloc/pages/run_set.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

static bool model[RUN_SET_UNITS];

static size_t model_find(size_t length, size_t step)
{
    for (size_t unit = 0, run = 0; unit < RUN_SET_UNITS; unit++)
        if ((run = model[unit] ? run + 1 : 0) >= length && (unit + 1 - length) % step == 0)
            return unit + 1 - length;
    return RUN_SET_UNITS;
}

Test(run_set, always_finds_the_lowest_fit)
{
    static struct run_set set;
    unsigned seed = 1;
    for (int step = 0; step < 6000; step++) {
        size_t length = 1 + rand_r(&seed) % (1U << rand_r(&seed) % 11);
        size_t alignment = (size_t)1 << step % 8;
        cr_assert_eq(run_set_find_aligned(&set, length, alignment), model_find(length, alignment));
        size_t found = run_set_find(&set, length);
        cr_assert_eq(found, model_find(length, 1), "step %d, length %zu", step, length);
        if (found < RUN_SET_UNITS) {
            cr_assert_eq(run_set_remove(&set, found, length), length);
            memset(model + found, false, length);
        }
        size_t first = rand_r(&seed) % RUN_SET_UNITS;
        /* Often right behind a run, which then grows past the hints that skipped it. */
        if (step % 2)
            first = run_set_next(&set, run_set_next(&set, first, RUN_SET_UNITS, true),
                                 RUN_SET_UNITS, false);
        size_t end = run_set_next(&set, first, size_min(first + 2 * length, RUN_SET_UNITS), true);
        if (end > first) {
            run_set_add(&set, first, end - first);
            memset(model + first, true, end - first);
        }
    }
}

Test(run_set, finds_a_run_that_fills_it)
{
    static struct run_set set;
    run_set_add(&set, 0, RUN_SET_UNITS);
    cr_assert_eq(run_set_find(&set, RUN_SET_UNITS), 0);
    cr_assert_eq(run_set_previous(&set, 0, RUN_SET_UNITS, false), 0);
    cr_assert_eq(run_set_remove(&set, 70, 1), 1);
    cr_assert_eq(run_set_previous(&set, 0, RUN_SET_UNITS, false), 71);
    cr_assert_eq(run_set_find(&set, 71), 71);
}
