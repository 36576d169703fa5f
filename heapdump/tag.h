/* What the tag of a sampled block says. Safe anywhere. */
#pragma once

#include "malloc/observer.h"

enum {
    TAG_STACK_BITS = 22,
    TAG_RATE_BITS = 4,
    TAG_GENERATION_BITS = 9,
    TAG_MARK_BITS = 12,
};

_Static_assert(TAG_STACK_BITS + TAG_RATE_BITS + TAG_GENERATION_BITS + TAG_MARK_BITS ==
                   BLOCK_TAG_BITS,
               "the fields fill the tag");

struct tag_fields {
    uint32_t stack;      /* an id in the stack table */
    uint32_t rate;       /* the byte sampler's, which gives the block's weight */
    uint32_t generation; /* the profiler run that counted the block; 0 if none did */
    uint32_t marks;      /* the leak checker's own bits */
};

static inline block_tag tag_pack(struct tag_fields fields)
{
    block_tag tag = fields.marks;
    tag = tag << TAG_GENERATION_BITS | fields.generation;
    tag = tag << TAG_RATE_BITS | fields.rate;
    return tag << TAG_STACK_BITS | fields.stack;
}

static inline uint32_t tag_take_bits(block_tag *tag, unsigned bits)
{
    uint32_t field = (uint32_t)*tag & ((1U << bits) - 1);
    *tag >>= bits;
    return field;
}

static inline struct tag_fields tag_unpack(block_tag tag)
{
    struct tag_fields fields;
    fields.stack = tag_take_bits(&tag, TAG_STACK_BITS);
    fields.rate = tag_take_bits(&tag, TAG_RATE_BITS);
    fields.generation = tag_take_bits(&tag, TAG_GENERATION_BITS);
    fields.marks = tag_take_bits(&tag, TAG_MARK_BITS);
    return fields;
}
