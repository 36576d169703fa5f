#include "malloc/stale_bytes.h"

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

/* Returns whether all pages were resident. */
static bool clear_resident(uintptr_t start, uintptr_t end)
{
    size_t page_bytes = os_page_bytes();
    uintptr_t first_page = align_down(start, page_bytes);
    size_t bytes = align_up(end, page_bytes) - first_page;
    bool is_resident[PAGES_PER_QUESTION];
    size_t resident_bytes = residency_of_pages(first_page, bytes, is_resident);
    for (uintptr_t page = first_page; page < end; page += page_bytes) {
        if (is_resident[(page - first_page) / page_bytes])
            clear_if_used(size_max(page, start), size_min(page + page_bytes, end));
    }
    return resident_bytes == bytes;
}

void stale_bytes_clear_by_pages(void *start, size_t bytes)
{
    size_t page_bytes = os_page_bytes();
    for (uintptr_t at = (uintptr_t)start, end = at + bytes, next; at < end; at = next) {
        size_t pages = expects_filled ? 1 : PAGES_PER_QUESTION;
        next = size_min(align_down(at, page_bytes) + pages * page_bytes, end);
        expects_filled = expects_filled ? clear_if_used(at, next) : clear_resident(at, next);
    }
}
