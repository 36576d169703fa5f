#include "override/libc/clone_calls.h"

#include "base/os/os.h"
#include "base/os/readable.h"
#include "base/os/tasks.h"
#include "base/side_stack.h"
#include "override/libc/filter_calls.h"
#include "process/lifecycle.h"
#include "process/next.h"
#include "process/run_record.h"

#include <linux/sched.h>
#include <sched.h>

#define THREAD_FLAGS (CLONE_VM | CLONE_SETTLS)
/* These leave the child its own descriptors and its parent's handlers, which a profile needs. */
#define FORK_FLAGS                                                                           \
    (CSIGNAL | CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | \
     CLONE_NEWPID | CLONE_NEWNET | CLONE_FS | CLONE_IO | CLONE_SYSVSEM | CLONE_PIDFD |       \
     CLONE_PARENT | CLONE_VFORK | CLONE_PARENT_SETTID | CLONE_CHILD_SETTID |                 \
     CLONE_CHILD_CLEARTID | CLONE_UNTRACED | CLONE_INTO_CGROUP)

/* Returns whether the child will be profiled. libc is not told of it, and so would go on counting
 * its parent's other threads, and waiting for the locks that they hold. */
static bool before_clone(uint64_t flags)
{
    bool is_profiled = !(flags & ~FORK_FLAGS) && tasks_was_always_alone();
    if (is_profiled)
        lifecycle_before_lone_fork();
    return is_profiled;
}

static void after_clone_in_child(void *is_profiled)
{
    lifecycle_after_raw_fork_in_child(*(bool *)is_profiled);
    if (!*(bool *)is_profiled) {
        filter_calls_after_raw_fork_in_child();
        run_record_after_raw_fork_in_child();
    }
}

static uint64_t flags_of(long number, long a)
{
    if (number == SYS_clone3)
        return ((const struct clone_args *)a)->flags;
    return number == SYS_clone ? (uint32_t)a : 0;
}

bool clone_calls_is_a_fork(long number, long a, long b)
{
    bool has_stack = number == SYS_clone && b;
    if (number == SYS_clone3) {
        if (b < CLONE_ARGS_SIZE_VER0 ||
            !readable_check(&(struct readable_range){0}, (uintptr_t)a, CLONE_ARGS_SIZE_VER0))
            return false;
        has_stack = ((const struct clone_args *)a)->stack;
    }
    return !has_stack && !(flags_of(number, a) & THREAD_FLAGS);
}

long clone_calls_raw_fork(long number, long a, long b, long c, long d, long e)
{
    bool is_profiled = before_clone(flags_of(number, a));
    long child = NEXT(syscall)(number, a, b, c, d, e);
    if (child == 0)
        after_clone_in_child(&is_profiled);
    return child;
}

struct clone_start {
    int (*function)(void *argument);
    void *argument;
    bool is_profiled;
};

static int start_clone(void *context)
{
    /* The new stack may lie just above it, and be tiny. */
    struct clone_start start = *(struct clone_start *)context;
    if (!side_stack_try(after_clone_in_child, &start.is_profiled))
        after_clone_in_child(&start.is_profiled);
    int status = start.function(start.argument);
    /* libc now ends this thread by a system call. */
    if (start.is_profiled && (tasks_never_had_threads() || tasks_is_alone()))
        lifecycle_before_abrupt_exit();
    return status;
}

/* Like libc's, it passes three more arguments on, however many were given. */
EXPORT int wrapped_clone(int (*function)(void *), void *stack, int flags, void *argument, void *a,
                         void *b, void *c) __asm__("clone");
int wrapped_clone(int (*function)(void *), void *stack, int flags, void *argument, void *a, void *b,
                  void *c)
{
    if ((flags & THREAD_FLAGS) || !function)
        return NEXT(clone)(function, stack, flags, argument, a, b, c);
    struct clone_start start = {function, argument, before_clone((uint32_t)flags)};
    return NEXT(clone)(start_clone, stack, flags, &start, a, b, c);
}
