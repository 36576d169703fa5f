#include "base/os/reserved_signal.h"

#include "base/arch/signal_frame.h"
#include "base/os/os.h"
#include "base/os/signals.h"
#include "base/os/tasks.h"
#include "base/os/thread_pointer.h"

#include <errno.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/single_threaded.h>

enum { MAX_LISTENERS = 8 };

typedef void signal_handler(int number, siginfo_t *info, void *context);

static _Atomic(reserved_signal_listener *) listeners[MAX_LISTENERS];
static void (*_Atomic last_step)(ucontext_t *context);
static _Atomic(signal_handler *) glibc_handler;
static atomic_bool avoids_signal_stacks;
static atomic_int execs_under_way;

/* Not inlined, or the compiler might look for errno before that is known to be safe. */
static NOINLINE bool offer_to_listeners(const siginfo_t *info, ucontext_t *context)
{
    int saved_errno = errno;
    bool is_taken = false;
    for (size_t i = 0; !is_taken && i < MAX_LISTENERS && listeners[i]; i++) {
        reserved_signal_listener *listener = listeners[i];
        is_taken = listener(info, context);
    }
    void (*step)(ucontext_t *) = last_step;
    if (step)
        step(context);
    errno = saved_errno;
    return is_taken;
}

/* Cancellation does not return, and the cleanup handlers must run under the thread's mask. */
static void pass_to_glibc(int number, siginfo_t *info, void *context)
{
    const sigset_t *mask = &((ucontext_t *)context)->uc_sigmask;
    os_signal_mask(SIG_SETMASK, os_signal_bits(mask) | os_signal_bit(number));
    signal_handler *cancel = glibc_handler;
    cancel(number, info, context);
}

/* glibc's handler expects the thread's stack: unwinding takes more than a small signal stack has.
 */
static ARCH_ALIGNS_STACK struct arch_signal_next on_signal(int number, siginfo_t *info,
                                                           void *context, uintptr_t frame)
{
    (void)number;
    bool is_ours = info->si_code != SI_TKILL &&
                   (!thread_pointer_is_libcs() || offer_to_listeners(info, context));
    if (is_ours || !glibc_handler)
        return (struct arch_signal_next){0};
    bool moves = arch_signal_frame_has(frame, context) &&
                 ((ucontext_t *)context)->uc_stack.ss_size < OS_ROOMY_SIGNAL_STACK_BYTES;
    return (struct arch_signal_next){pass_to_glibc, moves ? arch_signal_frame_copy(frame) : 0};
}

ARCH_SIGNAL_ENTRY(reserved_signal_entry, on_signal);

static bool install(void)
{
    if (!OS_MAY_CALL(SYS_rt_sigreturn))
        return false;
    /* Noted first, so that no cancellation finds our handler without glibc's. */
    struct kernel_sigaction old = {0};
    os_signal_action(RESERVED_SIGNAL, NULL, &old);
    if (os_signal_is_handler(old.handler) && old.handler != (void *)reserved_signal_entry)
        glibc_handler = (signal_handler *)old.handler;
    struct kernel_sigaction ours =
        os_signal_handled_by(reserved_signal_entry, !avoids_signal_stacks);
    if (!os_signal_action(RESERVED_SIGNAL, &ours, &old))
        return false;
    /* Another thread's first pthread_cancel may have come in between. */
    if (os_signal_is_handler(old.handler) && old.handler != (void *)reserved_signal_entry)
        glibc_handler = (signal_handler *)old.handler;
    return true;
}

bool reserved_signal_listen(reserved_signal_listener *listener)
{
    /* A libc that left the signal to programs would say so here. */
    if (SIGRTMIN <= RESERVED_SIGNAL)
        return false;
    thread_pointer_prepare();
    for (size_t i = 0; i < MAX_LISTENERS; i++) {
        reserved_signal_listener *found = NULL;
        if (atomic_compare_exchange_strong(&listeners[i], &found, listener) || found == listener)
            return install();
    }
    return false;
}

void reserved_signal_end_with(void (*step)(ucontext_t *context))
{
    last_step = step;
}

bool reserved_signal_intercept_action(const struct kernel_sigaction *action,
                                      struct kernel_sigaction *old)
{
    struct kernel_sigaction found = {0};
    if (!os_signal_action(RESERVED_SIGNAL, NULL, &found) ||
        found.handler != (void *)reserved_signal_entry)
        return false;
    signal_handler *behind = glibc_handler;
    /* Never cleared, since the caller may be the child of a vfork. */
    if (action && os_signal_is_handler(action->handler))
        glibc_handler = (signal_handler *)action->handler;
    if (old)
        *old = behind ? os_signal_handled_by(behind, false) : (struct kernel_sigaction){0};
    return true;
}

uint64_t reserved_signal_others_due(const ucontext_t *context)
{
    return task_pending_signals() & ~os_signal_bits(&context->uc_sigmask) &
           ~os_signal_bit(RESERVED_SIGNAL);
}

bool reserved_signal_serves_glibc(void)
{
    return glibc_handler != NULL;
}

void reserved_signal_reinstall(void)
{
    if (listeners[0])
        install();
}

void reserved_signal_ignore_if_fatal(void)
{
    struct kernel_sigaction ignore = {.handler = (void *)SIG_IGN};
    if (listeners[0] && !OS_MAY_CALL(SYS_rt_sigreturn))
        OS_PASS_ON(SYS_rt_sigaction, RESERVED_SIGNAL, &ignore, NULL, sizeof ignore.mask);
}

void reserved_signal_avoid_signal_stacks(void)
{
    if (!atomic_exchange(&avoids_signal_stacks, true))
        reserved_signal_reinstall();
}

/* glibc's posix_spawn leaves the signal ignored too, so new programs are used to that. */
void reserved_signal_before_exec(bool owns_memory)
{
    /* If the exec fails, no cancellation by our libc that came meanwhile may be lost. */
    bool may_cancel = owns_memory && glibc_handler && !__libc_single_threaded;
    execs_under_way += owns_memory;
    if (listeners[0] && !may_cancel)
        os_signal_action(RESERVED_SIGNAL, &(struct kernel_sigaction){.handler = (void *)SIG_IGN},
                         NULL);
}

void reserved_signal_after_failed_exec(void)
{
    if (--execs_under_way == 0)
        reserved_signal_reinstall();
}

void reserved_signal_after_fork_in_child(void)
{
    if (atomic_exchange(&execs_under_way, 0))
        reserved_signal_reinstall();
}
