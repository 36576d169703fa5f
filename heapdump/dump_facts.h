/* The comments that whole dumps and live checkpoints share. Safe in signal handlers, on a side
 * stack. */
#pragma once

#include "sampler/stack/stack_profile.h"

enum { DUMP_FACTS_MAX_NUMBERS = 8 };

/* The dump's number, the heap's size over time, and what the profiler cannot see. */
void dump_facts_add_common(struct stack_profile *profile, unsigned number);

/* From 1 to DUMP_FACTS_MAX_NUMBERS of them, separated by spaces. */
void dump_facts_add_numbers(struct stack_profile *profile, const char *key, const size_t *numbers,
                            size_t count);
