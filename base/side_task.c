#include "base/side_task.h"

#include "base/os/os.h"
#include "base/side_stack.h"

#include <stdatomic.h>
#include <ucontext.h>

/* The side stack keeps its caller's stack pointer in its top word. */
enum { TOP_BYTES = 16 };

static struct {
    atomic_uintptr_t top;
    bool is_pending;
    int64_t end_ns;
    unsigned nesting;
    void (*function)(void *context);
    void *context;
    ucontext_t own, caller;
} task;

static void run_to_end(void)
{
    task.function(task.context);
    task.is_pending = false;
}

bool side_task_begin(void (*function)(void *context), void *context)
{
    if (!task.top)
        task.top = side_stack_reserve();
    /* The context takes on the caller's mask, in which every signal is blocked. */
    if (!task.top || getcontext(&task.own) != 0)
        return false;
    task.own.uc_link = &task.caller;
    task.own.uc_stack = (stack_t){.ss_sp = (char *)task.top - SIDE_STACK_WHOLE_BYTES,
                                  .ss_size = SIDE_STACK_WHOLE_BYTES - TOP_BYTES};
    makecontext(&task.own, run_to_end, 0);
    task.function = function;
    task.context = context;
    task.is_pending = true;
    return true;
}

bool side_task_is_pending(void)
{
    return task.is_pending;
}

static void resume(void)
{
    task.nesting = side_stack_nesting();
    swapcontext(&task.caller, &task.own);
}

void side_task_run_for(int64_t time_ns)
{
    if (!task.is_pending)
        return;
    task.end_ns =
        time_ns == SIDE_TASK_TO_THE_END ? INT64_MAX : os_clock_ns(CLOCK_MONOTONIC) + time_ns;
    side_stack_visit(task.top, resume);
}

void side_task_yield_if_due(void)
{
    bool is_in_task = task.top - (uintptr_t)__builtin_frame_address(0) < SIDE_STACK_WHOLE_BYTES;
    if (is_in_task && side_stack_nesting() == task.nesting &&
        os_clock_ns(CLOCK_MONOTONIC) >= task.end_ns)
        swapcontext(&task.own, &task.caller);
}

void side_task_forget(void)
{
    task.is_pending = false;
}
