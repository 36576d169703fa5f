/* Stacks leave out hprof's own frames. So that time in the allocator does not pass for its
 * caller's, a CPU sample that lands there gets one frame, such as malloc: as the leaf, or above
 * what the allocator has called in libc. Safe in signal handlers.
 */
#pragma once

#include "sampler/stack/stack_id.h"

#include <stdbool.h>
#include <ucontext.h>

/* Takes the stack that was captured from the context, and returns it with that frame if one is due.
 */
stack_id allocator_leaf_add(stack_id stack, const ucontext_t *context);

/* Whether the leaf is such a frame, of malloc or operator new. */
bool allocator_leaf_allocates(stack_id stack);
