#include "override/libc/filter_calls.h"

#include "base/os/own_filters.h"
#include "base/os/readable.h"
#include "base/os/reserved_signal.h"
#include "base/os/tasks.h"
#include "process/identity.h"
#include "process/next.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <unistd.h>

static int raw_fork_child;

/* Stands for strict mode. That allows rt_sigreturn, but makes reading the clock fatal on x86-64, so
 * no handler of ours may run. Its few other calls are of no use to hprof. */
static const struct sock_fprog strict_mode = {
    1, (struct sock_filter[]){BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_THREAD)}};

void filter_calls_after_raw_fork_in_child(void)
{
    raw_fork_child = os_process_id();
}

static bool is_readable(const void *start, size_t bytes)
{
    return readable_check(&(struct readable_range){0}, (uintptr_t)start, bytes);
}

static struct own_filter *before_installing(const struct sock_fprog *program, bool is_synchronized)
{
    /* The child of a vfork would leave its filter with the parent. */
    bool owns_memory = identity_is_ours() || raw_fork_child == os_process_id();
    if (!owns_memory || !is_readable(program, sizeof *program) ||
        !is_readable(program->filter, program->len * sizeof *program->filter))
        return NULL;
    struct own_filter *filter = os_map(own_filters_bytes_for(program));
    if (!filter)
        return NULL;
    bool could_set_actions = OS_MAY_CALL(SYS_rt_sigaction, RESERVED_SIGNAL);
    /* What a lone thread installs, all later ones inherit. */
    own_filters_add(filter, program, is_synchronized || tasks_never_had_threads());
    if (could_set_actions)
        reserved_signal_ignore_if_fatal();
    return filter;
}

/* Success may be a descriptor, but with SECCOMP_FILTER_FLAG_TSYNC failure may be a thread's id. */
static long after_installing(struct own_filter *filter, unsigned flags, long result)
{
    if (result < 0 || (result > 0 && !(flags & SECCOMP_FILTER_FLAG_NEW_LISTENER))) {
        own_filters_withdraw(filter);
        reserved_signal_reinstall();
    }
    return result;
}

long filter_calls_seccomp(unsigned operation, unsigned flags, void *argument)
{
    struct own_filter *filter = NULL;
    if (operation == SECCOMP_SET_MODE_FILTER && argument)
        filter = before_installing(argument, flags & SECCOMP_FILTER_FLAG_TSYNC);
    /* libseccomp probes the kernel with flags that strict mode refuses. */
    else if (operation == SECCOMP_SET_MODE_STRICT && !flags && !argument)
        filter = before_installing(&strict_mode, false);
    long result = NEXT(syscall)(SYS_seccomp, operation, flags, argument, 0L, 0L, 0L);
    return filter ? after_installing(filter, flags, result) : result;
}

long filter_calls_prctl(int option, long a, long b, long c, long d)
{
    struct own_filter *filter = NULL;
    if (option == PR_SET_SECCOMP && a == SECCOMP_MODE_FILTER && b)
        filter = before_installing((void *)b, false);
    else if (option == PR_SET_SECCOMP && a == SECCOMP_MODE_STRICT)
        filter = before_installing(&strict_mode, false);
    else if (option == PR_SET_TSC && a == PR_TSC_SIGSEGV)
        os_clock_avoid_vdso();
    long result = NEXT(prctl)(option, a, b, c, d);
    return filter ? after_installing(filter, 0, result) : result;
}

/* Like libc's, it passes four arguments on, however many were given. */
EXPORT int wrapped_prctl(int option, long a, long b, long c, long d) __asm__("prctl");
int wrapped_prctl(int option, long a, long b, long c, long d)
{
    if (!library_is_relocated())
        return (int)KERNEL_CALL(SYS_prctl, option, a, b, c, d);
    return (int)filter_calls_prctl(option, a, b, c, d);
}
