#include "malloc/pages/reuse_check.h"

#include "base/os/readable.h"

enum { MARKS = 16, MOST_UNTOUCHED_MARKS = 3, MARK = 0x5d1c9e47, FIRST_PATIENCE = 4 };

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

static bool is_watched_sparse(void)
{
    size_t untouched = 0;
    /* The block may have shrunk, or have guard pages. */
    for (size_t mark = 0; watched && mark < MARKS && offset_of_mark(mark) < watched->bytes; mark++)
        untouched += readable_word_is(watched->start + offset_of_mark(mark), MARK);
    return untouched > MOST_UNTOUCHED_MARKS;
}

bool reuse_check_passes(size_t live_blocks)
{
    static size_t refusals, blocks_at_first_refusal, patience = FIRST_PATIENCE;
    if (!is_watched_sparse()) {
        refusals = 0;
        return true;
    }
    if (!refusals || live_blocks > blocks_at_first_refusal) {
        refusals = 0;
        blocks_at_first_refusal = live_blocks;
    }
    if (++refusals < patience)
        return false;
    patience *= 2;
    watched = NULL;
    return true;
}
