#include "malloc/stale_bytes.h"

#include "base/os/os.h"
#include "base/os/residency.h"

enum { PAGES_PER_QUESTION = 256 };

/* Reading a page does not make it resident. Returns whether there was anything to clear. */
static bool clear_if_used(uintptr_t start, size_t bytes)
{
    char *first = (char *)start;
    bool is_used = bytes && (*first || memcmp(first, first + 1, bytes - 1) != 0);
    if (is_used)
        memset(first, 0, bytes);
    return is_used;
}

/* Reading the others would cost a fault each, and the kernel would then list them as resident. */
static void clear_resident(uintptr_t start, size_t pages)
{
    size_t page_bytes = os_page_bytes();
    bool is_resident[PAGES_PER_QUESTION];
    residency_of_pages(start, pages * page_bytes, is_resident);
    for (size_t page = 0; page < pages; page++) {
        if (is_resident[page])
            clear_if_used(start + page * page_bytes, page_bytes);
    }
}

void stale_bytes_clear_by_pages(void *start, size_t bytes)
{
    size_t page_bytes = os_page_bytes();
    uintptr_t end = (uintptr_t)start + bytes,
              at = size_min(align_up((uintptr_t)start, page_bytes), end);
    clear_if_used((uintptr_t)start, at - (uintptr_t)start);
    /* A buffer that was filled needs no question. */
    for (bool was_used = true; was_used && end - at >= page_bytes; at += page_bytes)
        was_used = clear_if_used(at, page_bytes);
    while (end - at >= page_bytes) {
        size_t pages = size_min((end - at) / page_bytes, PAGES_PER_QUESTION);
        clear_resident(at, pages);
        at += pages * page_bytes;
    }
    clear_if_used(at, end - at);
}
