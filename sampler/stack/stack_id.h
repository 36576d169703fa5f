/* The small number that stands for a call stack; table.h says how stacks get one. */
#pragma once

#include "base/tool_protocol.h"

#include <stdint.h>

/* Ids are dense and start at 0, so they can index arrays. */
typedef uint32_t stack_id;

enum {
    STACK_ID_BITS = 22,
    STACK_ID_LIMIT = 1 << STACK_ID_BITS,
    /* A deeper stack keeps its innermost frames and is marked as truncated. */
    STACK_MAX_DEPTH = PROFILE_MAX_DEPTH,
    STACK_SHORT_DEPTH = 8,                  /* what a stack keeps when the table is nearly full */
    STACK_MAX_FRAMES = STACK_MAX_DEPTH + 1, /* with the marker */
};

/* Stacks of one marker each. */
enum {
    STACK_UNSAMPLED_ID, /* [unsampled] */
    STACK_OVERFLOW_ID,  /* [overflow]: the table is full */
    STACK_TRUNCATED_ID, /* [truncated]: not one frame is known */
    STACK_INHERITED_ID, /* [inherited]: what a forked child has from its parent */
    STACK_FIRST_CAPTURED_ID,
};
