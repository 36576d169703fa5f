/* What the tag of a sampled block says. Safe anywhere.
 *
 * A block's epoch tells between which forks it was allocated: see leaks/inherited.c. The tag has
 * room for its low bits only. A live sample holds all of it. Without one, the high bits (the era)
 * are interned together with the stack, which takes memory only after thousands of forks. */
#pragma once

#include "base/compiler.h"
#include "heapdump/live_samples.h"
#include "malloc/observer.h"

/* From the lowest bits up: a stack or a live sample, which of the two it is, the low bits of the
 * epoch, and the marks. */
enum {
    TAG_ID_BITS = 32,
    TAG_EPOCH_SHIFT = TAG_ID_BITS + 1,
    TAG_EPOCH_BITS = 13,
    TAG_ERA_EPOCHS = 1 << TAG_EPOCH_BITS,
    TAG_MARK_SHIFT = TAG_EPOCH_SHIFT + TAG_EPOCH_BITS,
    TAG_MARK_BITS = 1,
};

_Static_assert(TAG_MARK_SHIFT + TAG_MARK_BITS <= BLOCK_TAG_BITS, "the fields fit the tag");

struct tag_fields {
    stack_id stack;
    live_sample_id sample; /* if the heap profiler counted the block; it then holds the stack */
    uint32_t marks;        /* the leak checker's own bits */
    uint32_t epoch;
};

struct dated_stack {
    stack_id stack;
    uint32_t era;
};

/* Ids from STACK_ID_LIMIT up. Short of memory, it reads back as [overflow] in the last era. */
uint32_t tag_date_stack(struct dated_stack dated);
struct dated_stack tag_read_dated_stack(uint32_t id);

static inline block_tag tag_pack(struct tag_fields fields)
{
    block_tag id = fields.stack;
    if (fields.sample) {
        live_samples_get(fields.sample)->epoch = fields.epoch;
        id = (block_tag)1 << TAG_ID_BITS | fields.sample;
    } else if (UNLIKELY(fields.epoch >= TAG_ERA_EPOCHS)) {
        id = tag_date_stack((struct dated_stack){fields.stack, fields.epoch / TAG_ERA_EPOCHS});
    }
    return (block_tag)fields.marks << TAG_MARK_SHIFT |
           (block_tag)(fields.epoch % TAG_ERA_EPOCHS) << TAG_EPOCH_SHIFT | id;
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
    if (sample)
        return labelled_stacks_read(live_samples_get(sample)->key).stack;
    uint32_t id = (uint32_t)tag;
    return LIKELY(id < STACK_ID_LIMIT) ? id : tag_read_dated_stack(id).stack;
}

uint32_t tag_epoch(block_tag tag);
