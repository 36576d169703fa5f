#include "sampler/python/identity_memo.h"

#include "base/settings.h"
#include "sampler/python/small_objects.h"

static struct python_memo memo;
static atomic_bool is_taken, others_have_captured;
static __thread bool is_mine;

/* Python's own locks order the flag against the use of another thread's code. */
struct python_memo *python_memo_count_capture(void)
{
    if (UNLIKELY(!is_mine)) {
        if (!others_have_captured)
            others_have_captured = true;
        is_mine = !is_taken && settings_record_every_block() &&
                  python_small_objects_are_counted() && !atomic_exchange(&is_taken, true);
        return NULL;
    }
    memo.captures++;
    if (UNLIKELY(others_have_captured)) {
        others_have_captured = false;
        memo.captures++;
    }
    return &memo;
}
