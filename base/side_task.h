/* One piece of long work that runs in slices, on a stack of its own. Whichever thread comes next
 * goes on with it, so it must hold no lock of a thread's, and no address of a thread-local
 * variable, where it yields. For one thread at a time, on a side stack. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SIDE_TASK_TO_THE_END INT64_MAX

/* Runs none of it yet. None may be pending. False when out of memory. */
bool side_task_begin(void (*function)(void *context), void *context);
bool side_task_is_pending(void);

/* Returns when the work has ended, or yields after this time. Does nothing if none is pending. */
void side_task_run_for(int64_t time_ns);

/* Long loops call this, about once a millisecond or more often. It is safe anywhere, and does
 * nothing outside the task or inside a nested side_stack_run. */
void side_task_yield_if_due(void);

/* In the child of a fork. */
void side_task_forget(void);
