/* Stands in front of libc's syscall() and clone(), by which sandboxes and language runtimes go past
 * the other wrappers. As safe in signal handlers and vfork children as libc's. */
#include "base/os/os.h"
#include "base/os/readable.h"
#include "base/os/reserved_signal.h"
#include "override/libc/filter_calls.h"
#include "override/libc/signal_actions.h"
#include "override/libc/waits.h"
#include "process/lifecycle.h"
#include "process/next.h"
#include "process/run_identity.h"
#include "process/run_record.h"
#include "process/signals/stacks.h"

#include <linux/sched.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <unistd.h>

static NOINLINE long raw_sigaction(int number, const struct kernel_sigaction *action,
                                   struct kernel_sigaction *old, size_t mask_bytes)
{
    if (number == RESERVED_SIGNAL && mask_bytes == sizeof old->mask &&
        reserved_signal_intercept_action(action, old))
        return 0;
    long result = NEXT(syscall)(SYS_rt_sigaction, number, action, old, mask_bytes);
    if (result == 0)
        signal_actions_after_raw_call(number, action != NULL, old);
    return result;
}

static int next_sigaltstack(const stack_t *stack, stack_t *old)
{
    return (int)NEXT(syscall)(SYS_sigaltstack, stack, old);
}

static NOINLINE long raw_exec(long number, int folder, long path, long arguments,
                              char *const *environment, int flags)
{
    RUN_IDENTITY_COMPLETE(environment);
    lifecycle_before_exec(true, environment);
    long result = number == SYS_execve
                      ? NEXT(syscall)(number, path, arguments, environment)
                      : NEXT(syscall)(number, folder, path, arguments, environment, flags);
    lifecycle_after_failed_exec();
    return result;
}

static NOINLINE long raw_exit(long status)
{
    lifecycle_before_abrupt_exit();
    return NEXT(syscall)(SYS_exit_group, status);
}

static void after_raw_fork_in_child(void)
{
    filter_calls_after_raw_fork_in_child();
    run_record_after_raw_fork_in_child();
}

static NOINLINE long raw_fork(long number, long a, long b, long c, long d, long e)
{
    long child = NEXT(syscall)(number, a, b, c, d, e);
    if (child == 0)
        after_raw_fork_in_child();
    return child;
}

/* A child on another stack, or on its parent's, must find no frame of ours to return through. */
static bool clone3_is_a_fork(const struct clone_args *arguments)
{
    return readable_check(&(struct readable_range){0}, (uintptr_t)arguments,
                          CLONE_ARGS_SIZE_VER0) &&
           !(arguments->flags & (CLONE_VM | CLONE_SETTLS)) && !arguments->stack;
}

struct clone_start {
    int (*function)(void *argument);
    void *argument;
};

static int start_clone(void *context)
{
    /* The new stack may lie just above it. */
    const struct clone_start start = *(struct clone_start *)context;
    after_raw_fork_in_child();
    return start.function(start.argument);
}

/* Like libc's, it passes three more arguments on, however many were given. */
EXPORT int wrapped_clone(int (*function)(void *), void *stack, int flags, void *argument, void *a,
                         void *b, void *c) __asm__("clone");
int wrapped_clone(int (*function)(void *), void *stack, int flags, void *argument, void *a, void *b,
                  void *c)
{
    if ((flags & (CLONE_VM | CLONE_SETTLS)) || !function)
        return NEXT(clone)(function, stack, flags, argument, a, b, c);
    return NEXT(clone)(start_clone, stack, flags, &(struct clone_start){function, argument}, a, b,
                       c);
}

static long ask_to_be_traced(void)
{
    return NEXT(syscall)(SYS_ptrace, PTRACE_TRACEME, 0L, 0L, 0L);
}

/* Like libc's, it passes six arguments on, however many were given. */
EXPORT long wrapped_syscall(long number, long a, long b, long c, long d, long e,
                            long f) __asm__("syscall");
long wrapped_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (!library_is_relocated())
        return KERNEL_CALL(number, a, b, c, d, e, f);
    switch (number) {
    case SYS_rt_sigaction:
        return raw_sigaction((int)a, (const void *)b, (void *)c, (size_t)d);
    case SYS_sigaltstack:
        return signal_stack_change(next_sigaltstack, (const stack_t *)a, (stack_t *)b);
    case SYS_execve:
        return raw_exec(number, 0, a, b, (char *const *)c, 0);
    case SYS_execveat:
        return raw_exec(number, (int)a, b, c, (char *const *)d, (int)e);
    case SYS_exit_group:
        return raw_exit(a);
    case SYS_seccomp:
        return filter_calls_seccomp((unsigned)a, (unsigned)b, (void *)c);
    case SYS_prctl:
        return filter_calls_prctl((int)a, b, c, d, e);
    case SYS_ptrace:
        if (a == PTRACE_TRACEME)
            return lifecycle_ask_to_be_traced(ask_to_be_traced);
        break;
    case SYS_clone:
        if (!(a & (CLONE_VM | CLONE_SETTLS)) && !b)
            return raw_fork(number, a, b, c, d, e);
        break;
    case SYS_clone3:
        if (b >= CLONE_ARGS_SIZE_VER0 && clone3_is_a_fork((const struct clone_args *)a))
            return raw_fork(number, a, b, c, d, e);
        break;
#ifdef SYS_fork
    case SYS_fork:
        return raw_fork(number, a, b, c, d, e);
#endif
    default:
        if (waits_must_hold_raw_call(number))
            return waits_held_raw_call(number, a, b, c, d, e, f);
    }
    return NEXT(syscall)(number, a, b, c, d, e, f);
}
