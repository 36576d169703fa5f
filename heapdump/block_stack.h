/* Where a block of a survey was allocated. Safe anywhere. */
#pragma once

#include "heapdump/tag.h"
#include "malloc/survey.h"
#include "sampler/stack/table.h"

/* The whole stack of a sampled block, the site of another, or STACK_UNSAMPLED_ID. */
static inline stack_id block_stack(const struct survey_block *block)
{
    return block->sampled ? tag_stack(block->tag) : block->site;
}
