/* Long work that runs in slices, on a stack of its own. Whichever thread comes next goes on with
 * it, so it must hold no lock of a thread's, and no address of a thread-local variable, where it
 * yields. All tasks together are for one thread at a time, on a side stack. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

#define SIDE_TASK_TO_THE_END INT64_MAX

/* Starts as all zero. */
struct side_task {
    bool is_pending;
    uintptr_t top;
    void (*function)(void *context);
    void *context;
    ucontext_t own;
};

/* Runs none of it yet. It must not be pending. False when out of memory. */
bool side_task_begin(struct side_task *task, void (*function)(void *context), void *context);

/* Returns when the work has ended, or yields at this time of CLOCK_MONOTONIC. Does nothing unless
 * the task is pending. */
void side_task_run_until(struct side_task *task, int64_t end_ns);

/* Long loops call this, about once a millisecond or more often. It is safe anywhere, and does
 * nothing outside a task or inside a nested side_stack_run. */
void side_task_yield_if_due(void);

/* In the child of a fork. */
void side_task_forget(struct side_task *task);
