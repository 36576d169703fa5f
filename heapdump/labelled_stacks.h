/* Gives a stack together with a set of labels one number, by which the heap profile counts.
 * Lock-free: safe from any thread, in signal handlers and across fork. */
#pragma once

#include "sampler/cpu/labels.h"
#include "sampler/stack/stack_id.h"

/* A stack without labels is its own key. Other keys are dense from STACK_ID_LIMIT up. */
typedef uint32_t stack_key;

enum { LABELLED_STACKS_LIMIT = 1 << 17 };

struct labelled_stack {
    stack_id stack;
    cpu_labels_id labels;
};

/* Once there is no room, new pairs get the stack's own key. */
stack_key labelled_stacks_key(struct labelled_stack pair);
struct labelled_stack labelled_stacks_read(stack_key key);

bool labelled_stacks_have_lost_labels(void);
