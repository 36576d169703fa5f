#include "base/os/os.h"
#include "base/own_memory.h"
#include "malloc/stale_bytes.h"

#include <criterion/criterion.h>

enum { PAGES = 600, EDGE_BYTES = 100, STALE = 0xa5 };

/* No test can count on a machine with swap, so the linker sends the two questions here. */
static bool all_is_swapped;

size_t real_pages(uintptr_t start, size_t bytes,
                  bool *is_resident) __asm__("__real_residency_of_pages");
size_t mock_pages(uintptr_t start, size_t bytes,
                  bool *is_resident) __asm__("__wrap_residency_of_pages");
bool mock_swap_is_used(void) __asm__("__wrap_residency_swap_is_used");

size_t mock_pages(uintptr_t start, size_t bytes, bool *is_resident)
{
    if (!all_is_swapped)
        return real_pages(start, bytes, is_resident);
    memset(is_resident, false, bytes / os_page_bytes());
    return 0;
}

bool mock_swap_is_used(void)
{
    return all_is_swapped;
}

static void clear_between_two_neighbours(void)
{
    size_t bytes = PAGES * os_page_bytes();
    unsigned char *start = memset(own_memory_map(bytes), STALE, bytes);
    stale_bytes_clear_by_pages(start + EDGE_BYTES, bytes - (size_t)2 * EDGE_BYTES);
    size_t wrong_bytes = 0;
    for (size_t at = 0; at < bytes; at++)
        wrong_bytes += start[at] != (at < EDGE_BYTES || at >= bytes - EDGE_BYTES ? STALE : 0);
    cr_assert_eq(wrong_bytes, 0);
}

Test(stale_bytes, are_cleared_up_to_the_neighbours)
{
    clear_between_two_neighbours();
}

Test(stale_bytes, are_cleared_in_swap_too)
{
    all_is_swapped = true;
    clear_between_two_neighbours();
}
