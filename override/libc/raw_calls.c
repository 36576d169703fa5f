/* Stands in front of libc's syscall(), by which sandboxes and language runtimes go past the other
 * wrappers. As safe in signal handlers and vfork children as libc's. */
#include "base/os/os.h"
#include "base/os/reserved_signal.h"
#include "override/libc/clone_calls.h"
#include "override/libc/close_calls.h"
#include "override/libc/filter_calls.h"
#include "override/libc/rights_calls.h"
#include "override/libc/waits.h"
#include "process/exec.h"
#include "process/lifecycle.h"
#include "process/next.h"
#include "process/run_identity.h"
#include "process/signals/actions.h"
#include "process/signals/stacks.h"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <unistd.h>

static NOINLINE long raw_sigaction(int number, const struct kernel_sigaction *action,
                                   struct kernel_sigaction *old, size_t mask_bytes)
{
    if (number == RESERVED_SIGNAL && mask_bytes == sizeof old->mask &&
        reserved_signal_intercept_action(action, old))
        return 0;
    long result = NEXT(syscall)(SYS_rt_sigaction, number, action, old, mask_bytes);
    if (result == 0 && old)
        actions_hide(number, old);
    if (result == 0 && action)
        actions_after_setting(number);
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
    struct program_name name = {
        .text = (const char *)path, .has_folder = folder != AT_FDCWD, .folder = folder};
    exec_prepare(true, name, environment);
    long result = number == SYS_execve
                      ? NEXT(syscall)(number, path, arguments, environment)
                      : NEXT(syscall)(number, folder, path, arguments, environment, flags);
    exec_after_failure();
    return result;
}

static NOINLINE long raw_exit(long status)
{
    lifecycle_before_abrupt_exit();
    return NEXT(syscall)(SYS_exit_group, status);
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
        actions_before_signal_stack((const stack_t *)a, __builtin_return_address(0));
        return signal_stack_change(next_sigaltstack, (const stack_t *)a, (stack_t *)b);
    case SYS_execve:
        return raw_exec(number, AT_FDCWD, a, b, (char *const *)c, 0);
    case SYS_execveat:
        return raw_exec(number, (int)a, b, c, (char *const *)d, (int)e);
    case SYS_exit_group:
        return raw_exit(a);
    case SYS_seccomp:
        return filter_calls_seccomp((unsigned)a, (unsigned)b, (void *)c);
    case SYS_prctl:
        return filter_calls_prctl((int)a, b, c, d, e);
    case SYS_close:
        return close_calls_raw_close((int)a);
    case SYS_close_range:
        return close_calls_raw_close_range((unsigned)a, (unsigned)b, (int)c);
    case SYS_setuid:
    case SYS_setfsuid:
        rights_calls_before_raw_change((uid_t)a);
        break;
    case SYS_setreuid:
    case SYS_setresuid:
        rights_calls_before_raw_change((uid_t)b);
        break;
    case SYS_ptrace:
        if (a == PTRACE_TRACEME)
            return exec_ask_to_be_traced(ask_to_be_traced);
        break;
    case SYS_clone:
    case SYS_clone3:
#ifdef SYS_fork
    case SYS_fork:
#endif
        if (clone_calls_is_a_fork(number, a, b))
            return clone_calls_raw_fork(number, a, b, c, d, e);
        break;
    default:
        if (waits_must_hold_raw_call(number))
            return waits_held_raw_call(number, a, b, c, d, e, f);
    }
    return NEXT(syscall)(number, a, b, c, d, e, f);
}
