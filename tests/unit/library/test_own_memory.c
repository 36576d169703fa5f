#include "base/own_memory.h"

#include <criterion/criterion.h>

struct search {
    uintptr_t start;
    size_t bytes;
};

static void find(uintptr_t start, uintptr_t end, void *context)
{
    struct search *search = context;
    if (start == search->start)
        search->bytes = end - start;
}

static size_t listed_bytes(void *start)
{
    struct search search = {.start = (uintptr_t)start};
    own_memory_each(find, &search);
    return search.bytes;
}

Test(own_memory, is_listed_while_it_is_mapped)
{
    void *start = own_memory_map(1 << 20);
    cr_assert_eq(listed_bytes(start), 1 << 20);
    own_memory_unmap(start);
    cr_assert_eq(listed_bytes(start), 0);
}

Test(own_memory, lists_any_number_of_mappings)
{
    static void *starts[1000];
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        starts[i] = own_memory_map(1 << 16);
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++) {
        cr_assert_eq(listed_bytes(starts[i]), 1 << 16);
        own_memory_unmap(starts[i]);
        cr_assert_eq(listed_bytes(starts[i]), 0);
    }
}

Test(own_memory, refuses_an_impossible_size)
{
    cr_assert_null(own_memory_map((size_t)1 << 60));
}
