/* Stacks leave out hprof's own frames. So that time in the allocator does not pass for its
 * caller's, a CPU sample that lands there gets one leaf, such as malloc. Safe in signal handlers.
 */
#pragma once

#include "sampler/stack/stack_id.h"

#include <ucontext.h>

/* Takes the stack that was captured from the context, and returns it with that leaf if one is due.
 */
stack_id allocator_leaf_add(stack_id stack, const ucontext_t *context);
