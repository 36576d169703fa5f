/* Decides which pointer a block is charged to. As a rule that is its first. But the library knows
 * no types: the unused end of a string may have an old pointer in it, and a weak_ptr owns nothing.
 * So a block whose first pointer yields waits, with all that it holds, in case a better one
 * follows.
 */
#pragma once

#include "report/holders/blocks.h"

/* Where a pointer lies. The step is known once the holder has its route, and at once for a root. */
struct pointer_place {
    uint32_t holder; /* NO_INDEX for a root */
    step_id step;    /* or NO_INDEX */
    uint64_t offset;
};

struct waiting_block {
    uint32_t index;
    uint32_t last_pointer; /* of its own, or NO_INDEX */
    struct pointer_place first;
    struct block_facts facts;
};

struct waiting_pointer {
    uint64_t offset;
    uint32_t target, previous;
};

struct claims {
    struct blocks *blocks;
    struct routes *routes;
    ARRAY(struct waiting_block) waiting;
    ARRAY(struct waiting_pointer) pointers;
    ARRAY(uint32_t) unnamed; /* Numbers in `waiting`, of those that wait for a local variable */
    ARRAY(uint32_t) placed;  /* Numbers in `waiting`, whose pointers are yet to be followed */
};

void claims_add_first(struct claims *claims, struct pointer_place place, uint32_t index,
                      const struct block_facts *facts);
void claims_add_further(struct claims *claims, struct pointer_place place, uint32_t index);

/* For pointers in a stack frame. One that is no variable's may be a dead copy, so its block waits
 * until claims_settle_frames. A further one only borrows, unless the block still waits. */
void claims_add_first_in_frame(struct claims *claims, struct pointer_place place, uint32_t index,
                               const struct block_facts *facts);
void claims_add_further_in_frame(struct claims *claims, struct pointer_place place, uint32_t index);
void claims_settle_frames(struct claims *claims);

/* Charges those that still wait to their first pointers after all. */
void claims_settle(struct claims *claims);
void claims_free(struct claims *claims);
