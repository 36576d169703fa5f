#include "base/side_task.h"

#include "base/os/os.h"
#include "base/side_stack.h"

#include <stdatomic.h>

/* The side stack keeps its caller's stack pointer in its top word. */
enum { TOP_BYTES = 16 };

/* The newest slice. Other threads read only `top`, and find that it is not their stack. */
static struct {
    atomic_uintptr_t top;
    struct side_task *task;
    int64_t end_ns;
    unsigned nesting;
    ucontext_t caller;
} slice;

static void run_to_end(void)
{
    struct side_task *task = slice.task;
    task->function(task->context);
    task->is_pending = false;
}

bool side_task_begin(struct side_task *task, void (*function)(void *context), void *context)
{
    if (!task->top)
        task->top = side_stack_reserve();
    /* The context takes on the caller's mask, in which every signal is blocked. */
    if (!task->top || getcontext(&task->own) != 0)
        return false;
    task->own.uc_link = &slice.caller;
    task->own.uc_stack = (stack_t){.ss_sp = (char *)task->top - SIDE_STACK_WHOLE_BYTES,
                                   .ss_size = SIDE_STACK_WHOLE_BYTES - TOP_BYTES};
    makecontext(&task->own, run_to_end, 0);
    task->function = function;
    task->context = context;
    task->is_pending = true;
    return true;
}

static void resume(void)
{
    slice.nesting = side_stack_nesting();
    swapcontext(&slice.caller, &slice.task->own);
}

void side_task_run_until(struct side_task *task, int64_t end_ns)
{
    if (!task->is_pending)
        return;
    slice.task = task;
    slice.top = task->top;
    slice.end_ns = end_ns;
    side_stack_visit(task->top, resume);
}

void side_task_yield_if_due(void)
{
    bool is_in_task = slice.top - (uintptr_t)__builtin_frame_address(0) < SIDE_STACK_WHOLE_BYTES;
    if (is_in_task && side_stack_nesting() == slice.nesting &&
        os_clock_ns(CLOCK_MONOTONIC) >= slice.end_ns)
        swapcontext(&slice.task->own, &slice.caller);
}

void side_task_forget(struct side_task *task)
{
    task->is_pending = false;
}
