#include "base/os/readable.h"

#include "base/compiler.h"
#include "base/numbers.h"
#include "base/os/os.h"

#include <errno.h>
#include <linux/futex.h>

/* Across a larger gap than a big stack frame, starting afresh is cheaper. */
#define MAX_GAP_BYTES (256 * KIB)

/* Requeueing no waiters only compares the word: it needs no descriptor, and sandboxes allow it. */
ALWAYS_INLINE long compare_word(uintptr_t address, uint32_t value)
{
    return OS_CALL(SYS_futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, address, value);
}

bool readable_word_is(uintptr_t address, uint32_t value)
{
    return compare_word(address, value) >= 0;
}

static bool page_is_readable(uintptr_t page)
{
    long result = compare_word(page, 1);
    return result >= 0 || result == -EAGAIN;
}

static bool pages_are_readable(uintptr_t start, uintptr_t end)
{
    for (uintptr_t page = start; page < end; page += os_page_bytes()) {
        if (!page_is_readable(page))
            return false;
    }
    return true;
}

static bool bridge(struct readable_range *range, uintptr_t start, uintptr_t end)
{
    uintptr_t old_end = range->start + range->bytes;
    if (!range->bytes || start > old_end + MAX_GAP_BYTES || end + MAX_GAP_BYTES < range->start)
        return false;
    if (!pages_are_readable(start, range->start) || !pages_are_readable(old_end, end))
        return false;
    range->start = size_min(start, range->start);
    range->bytes = size_max(end, old_end) - range->start;
    return true;
}

bool readable_extend(struct readable_range *range, uintptr_t address, size_t bytes)
{
    uintptr_t start = align_down(address, os_page_bytes());
    uintptr_t end = align_up(address + bytes, os_page_bytes());
    if (end <= start)
        return false;
    if (bridge(range, start, end))
        return true;
    if (!pages_are_readable(start, end))
        return false;
    *range = (struct readable_range){start, end - start};
    return true;
}
