#include "malloc/stale_bytes.h"

#include "base/os/memory.h"
#include "base/os/os.h"
#include "base/os/residency.h"

enum { PAGES_PER_QUESTION = 256 };

/* Reading an untouched page costs a fault, and the kernel then lists it as resident. So pages are
 * read unasked only while the thread's blocks turn out to be filled. */
static __thread bool expects_filled;

/* Returns whether there was anything to clear. */
static bool clear_if_used(uintptr_t start, uintptr_t end)
{
    char *first = (char *)start;
    bool is_used = *first || memcmp(first, first + 1, end - start - 1) != 0;
    if (is_used)
        memset(first, 0, end - start);
    return is_used;
}

/* For pages that may be in swap. Parts of a page are shared with other blocks, and stay. */
static void drop(uintptr_t start, uintptr_t end)
{
    uintptr_t low = size_min(align_up(start, os_page_bytes()), end);
    uintptr_t high = size_max(align_down(end, os_page_bytes()), low);
    if (start < low)
        clear_if_used(start, low);
    if (low < high && !os_purge_own(low, high - low))
        clear_if_used(low, high);
    if (high < end)
        clear_if_used(high, end);
}

/* Returns whether all pages were resident. */
static bool ask_and_clear(uintptr_t start, uintptr_t end)
{
    size_t page_bytes = os_page_bytes();
    uintptr_t first_page = align_down(start, page_bytes);
    size_t pages = (align_up(end, page_bytes) - first_page) / page_bytes;
    bool is_resident[PAGES_PER_QUESTION];
    bool are_resident =
        residency_of_pages(first_page, pages * page_bytes, is_resident) == pages * page_bytes;
    bool may_be_swapped = !are_resident && residency_swap_is_used();
    for (size_t page = 0, next = 1; page < pages; page = next++) {
        while (!is_resident[page] && next < pages && !is_resident[next])
            next++;
        uintptr_t from = size_max(first_page + page * page_bytes, start);
        uintptr_t to = size_min(first_page + next * page_bytes, end);
        if (is_resident[page])
            clear_if_used(from, to);
        else if (may_be_swapped)
            drop(from, to);
    }
    return are_resident;
}

void stale_bytes_clear_by_pages(void *start, size_t bytes)
{
    size_t page_bytes = os_page_bytes();
    for (uintptr_t at = (uintptr_t)start, end = at + bytes, next; at < end; at = next) {
        size_t pages = expects_filled ? 1 : PAGES_PER_QUESTION;
        next = size_min(align_down(at, page_bytes) + pages * page_bytes, end);
        expects_filled = expects_filled ? clear_if_used(at, next) : ask_and_clear(at, next);
    }
}
