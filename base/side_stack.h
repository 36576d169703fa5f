/* Big stacks of hprof's own, for work that a fiber, a minimal thread stack or a signal stack has
 * no room for. Lock-free: safe from any thread, in signal handlers and across fork. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    SIDE_STACK_BYTES = 256 * 1024,
    /* The surplus lets most nested calls stay on their caller's side stack. */
    SIDE_STACK_WHOLE_BYTES = SIDE_STACK_BYTES + SIDE_STACK_BYTES / 4,
};

/* Calls the function on a side stack, with every signal blocked and errno kept. Calls may nest.
 * Takes under 200 bytes of the caller's stack. False, with the function not called, only when
 * there is no memory for a stack. */
bool side_stack_try(void (*function)(void *context), void *context);

/* The same, for callers that cannot say what was lost: the first failure prints a line. */
bool side_stack_run(void (*function)(void *context), void *context);

/* The same, and two system calls cheaper, for a handler that blocks every signal and keeps errno.
 */
bool side_stack_run_blocked(void (*function)(void *context), void *context);

bool side_stack_is_current(void);

/* For side_task.c: takes a stack for good and returns its top, or 0; counts that as the current one
 * while the function runs; and tells how many calls on this thread stayed on their caller's stack.
 */
uintptr_t side_stack_reserve(void);
void side_stack_visit(uintptr_t top, void (*switch_there)(void));
unsigned side_stack_nesting(void);

/* For the stack pointer of a stopped thread. If it lies on a side stack, gives that stack's top and
 * the stack pointer that the thread came from, which may lie on a side stack again. */
bool side_stack_find(uintptr_t sp, uintptr_t *top, uintptr_t *caller_sp);
