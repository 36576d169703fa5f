#include "malloc/pages/reuse_check.h"

#include "base/os/readable.h"

enum { MARKS = 16, MOST_UNTOUCHED_MARKS = 3, MARK = 0x5d1c9e47 };

static const struct span *watched;
static size_t stride_bytes;

static size_t offset_of_mark(size_t mark)
{
    return mark * stride_bytes + stride_bytes / 2;
}

void reuse_check_begin(const struct span *span)
{
    watched = span;
    stride_bytes = align_down(span->large.dirty_bytes / MARKS, UNIT_BYTES);
    for (size_t mark = 0; mark < MARKS; mark++)
        *(uint32_t *)(span->start + offset_of_mark(mark)) = MARK;
}

void reuse_check_forget(const struct span *span)
{
    if (watched == span)
        watched = NULL;
}

bool reuse_check_passes(void)
{
    size_t untouched = 0;
    /* The block may have shrunk, or have guard pages. */
    for (size_t mark = 0; watched && mark < MARKS && offset_of_mark(mark) < watched->bytes; mark++)
        untouched += readable_word_is(watched->start + offset_of_mark(mark), MARK);
    return untouched <= MOST_UNTOUCHED_MARKS;
}
