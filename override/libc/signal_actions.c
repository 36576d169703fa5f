/* Wraps the calls that set and read signal actions: see process/signals/actions.h. */
#include "base/os/signals.h"
#include "process/next.h"
#include "process/signals/actions.h"
#include "process/signals/own_death.h"

#include <errno.h>

/* Programs still call what glibc has deprecated. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static void hide_ours(int number, struct sigaction *old)
{
    struct kernel_sigaction seen = {old->sa_handler, (unsigned)old->sa_flags, old->sa_restorer,
                                    os_signal_bits(&old->sa_mask)};
    actions_hide(number, &seen);
    old->sa_handler = seen.handler;
    old->sa_flags = (int)seen.flags;
    old->sa_restorer = seen.restorer;
    os_signal_set_bits(&old->sa_mask, seen.mask);
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    if (action)
        actions_before_setting(number, action);
    int result = NEXT(sigaction)(number, action, old);
    if (result != 0)
        return result;
    if (old)
        hide_ours(number, old);
    if (action)
        actions_after_setting(number);
    return 0;
}

static sighandler_t set_handler(sighandler_t (*next)(int, sighandler_t), int number,
                                sighandler_t handler)
{
    struct kernel_sigaction old = {.handler = next(number, handler)};
    if (old.handler == (void *)SIG_ERR)
        return SIG_ERR;
    actions_hide(number, &old);
    actions_after_setting(number);
    return old.handler;
}

EXPORT sighandler_t signal(int number, sighandler_t handler)
{
    return set_handler(NEXT(signal), number, handler);
}

EXPORT sighandler_t sysv_signal(int number, sighandler_t handler)
{
    return set_handler(NEXT(sysv_signal), number, handler);
}

EXPORT sighandler_t sigset(int number, sighandler_t handler)
{
    return set_handler(NEXT(sigset), number, handler);
}

/* glibc's other names for the same functions. */
EXPORT sighandler_t bsd_signal(int, sighandler_t)
__THROW __attribute__((alias("signal")));
EXPORT int __sigaction(int, const struct sigaction *, struct sigaction *) __THROW
    __attribute__((alias("sigaction")));
EXPORT sighandler_t ssignal(int, sighandler_t) __attribute__((alias("signal")));
EXPORT sighandler_t __sysv_signal(int, sighandler_t) __attribute__((alias("sysv_signal")));

static int send_signal(pid_t target, int number)
{
    return actions_fatal_is_in_force(number) ? own_death_send(NEXT(kill), target, number)
                                             : NEXT(kill)(target, number);
}

EXPORT int kill(pid_t target, int number)
{
    return send_signal(target, number);
}

EXPORT int killpg(pid_t group, int number)
{
    return group < 0 ? (int)next_result_with_errno(-EINVAL) : send_signal(-group, number);
}
