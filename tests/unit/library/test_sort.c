#include "base/sort.h"

#include <criterion/criterion.h>

enum { COUNT = 101, STEP = 37 };

static int compare_ints(const void *a, const void *b)
{
    return COMPARE(*(const int *)a, *(const int *)b);
}

Test(sort, the_wanted_items_come_first_and_none_is_lost)
{
    for (size_t wanted = 0; wanted <= COUNT + 1; wanted++) {
        int items[COUNT];
        for (int i = 0; i < COUNT; i++)
            items[i] = i * STEP % COUNT;
        sort_first(items, COUNT, wanted, sizeof *items, compare_ints);
        for (size_t i = 0; i < wanted && i < COUNT; i++)
            cr_assert_eq(items[i], (int)i);
        sort_in_place(items, COUNT, sizeof *items, compare_ints);
        for (int i = 0; i < COUNT; i++)
            cr_assert_eq(items[i], i);
    }
}
