/* Interns call stacks, so that a sample is one small id. The table is a tree from the outermost
 * frame inwards, and entries are never freed. Lock-free: safe from any thread, in signal handlers
 * and across fork.
 *
 * New stacks lose detail as the table fills. From an eighth on, a call that repeats one of its
 * nearest callers is left out: recursion through two call sites would make a stack for every path,
 * and the leaf and the set of functions stay the same without it. From three quarters on, a stack
 * keeps only its innermost frames, and at last only its leaf. */
#pragma once

#include "sampler/stack/stack_id.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Every id handed out so far is below this. */
stack_id stack_table_count(void);

bool stack_table_has_folded_recursion(void);
bool stack_table_has_shortened_stacks(void);

/* Copies the innermost addresses, leaf first and without markers, and returns how many. Each lies
 * inside its instruction: a return address comes minus one. */
size_t stack_table_addresses(stack_id stack, uintptr_t *addresses, size_t limit);

struct frame;

/* The innermost line of Python, or NULL. */
const struct frame *stack_table_python_frame(stack_id stack);

/* The same stack with one more frame as its leaf. The address lies inside the instruction. Of the
 * stacks of one marker, only STACK_TRUNCATED_ID takes frames. */
stack_id stack_table_push(stack_id callers, uintptr_t address);
/* A whole stack of one frame. */
stack_id stack_table_root(uintptr_t address);
