/* Where a surveyed block was allocated. */
#pragma once

#include "heapdump/tag.h"
#include "malloc/survey.h"
#include "sampler/stack/stack_id.h"

/* STACK_UNSAMPLED_ID if that is not known. */
static inline stack_id block_stack(const struct survey_block *block)
{
    return block->sampled ? tag_unpack(block->tag).stack : block->site;
}
