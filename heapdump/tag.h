/* What the tag of a sampled block says. Safe anywhere. */
#pragma once

#include "heapdump/live_samples.h"
#include "malloc/observer.h"

/* From the lowest bits up: a stack or a live sample, which of the two it is, and the marks. */
enum {
    TAG_ID_BITS = 32,
    TAG_MARK_SHIFT = TAG_ID_BITS + 1,
    TAG_MARK_BITS = 14,
};

_Static_assert(TAG_MARK_SHIFT + TAG_MARK_BITS <= BLOCK_TAG_BITS, "the fields fit the tag");

struct tag_fields {
    stack_id stack;
    live_sample_id sample; /* if the heap profiler counted the block; it then holds the stack */
    uint32_t marks;        /* the leak checker's own bits */
};

static inline block_tag tag_pack(struct tag_fields fields)
{
    return (block_tag)fields.marks << TAG_MARK_SHIFT |
           (fields.sample ? (block_tag)1 << TAG_ID_BITS | fields.sample : fields.stack);
}

static inline uint32_t tag_marks(block_tag tag)
{
    return (uint32_t)(tag >> TAG_MARK_SHIFT);
}

static inline live_sample_id tag_sample(block_tag tag)
{
    return tag >> TAG_ID_BITS & 1 ? (live_sample_id)tag : NO_LIVE_SAMPLE;
}

static inline stack_id tag_stack(block_tag tag)
{
    live_sample_id sample = tag_sample(tag);
    return sample ? labelled_stacks_read(live_samples_get(sample)->key).stack : (stack_id)tag;
}
