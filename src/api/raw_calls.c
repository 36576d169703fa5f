/* Stands in front of libc's syscall(), by which sandboxes and language runtimes go past the other
 * guards. As safe in signal handlers and vfork children as libc's. */
#include "api/lifecycle.h"
#include "api/next.h"
#include "base/os/os.h"
#include "base/os/reserved_signal.h"

#include <unistd.h>

/* Like libc's, these pass six arguments on, however many were given. */
static NOINLINE long call_with_care(long number, long a, long b, long c, long d, long e, long f)
{
    if (number == SYS_rt_sigaction && (int)a == RESERVED_SIGNAL &&
        reserved_signal_shield((const struct kernel_sigaction *)b, (struct kernel_sigaction *)c))
        return 0;
    if (number == SYS_exit_group)
        lifecycle_before_abrupt_exit();
    bool was_prepared =
        (number == SYS_execve || number == SYS_execveat) && lifecycle_before_exec(true);
    long result = NEXT(syscall)(number, a, b, c, d, e, f);
    if (was_prepared)
        lifecycle_after_failed_exec();
    return result;
}

EXPORT long guarded_syscall(long number, long a, long b, long c, long d, long e,
                            long f) __asm__("syscall");
long guarded_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (number == SYS_rt_sigaction || number == SYS_exit_group || number == SYS_execve ||
        number == SYS_execveat)
        return call_with_care(number, a, b, c, d, e, f);
    return NEXT(syscall)(number, a, b, c, d, e, f);
}
