#include "override/libc/signal_actions.h"

#include "base/os/signals.h"
#include "process/next.h"
#include "process/signals/hidden_handlers.h"
#include "process/signals/moved_handlers.h"
#include "process/signals/stack_mask.h"

/* Programs still call what glibc has deprecated. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static void after_setting(int number)
{
    hidden_handler_renew(number);
    signal_stack_mask_renew(number);
    moved_handler_renew(number);
}

static void hide_ours(int number, struct sigaction *old)
{
    hidden_handler_hide_in_action(number, old);
    moved_handler_hide_in_action(number, old);
    signal_stack_mask_hide_in_action(number, old);
}

void signal_actions_after_raw_call(int number, bool has_set, struct kernel_sigaction *old)
{
    if (old) {
        struct sigaction seen = {
            .sa_handler = old->handler, .sa_flags = (int)old->flags, .sa_restorer = old->restorer};
        os_signal_set_bits(&seen.sa_mask, old->mask);
        hide_ours(number, &seen);
        *old = (struct kernel_sigaction){seen.sa_handler, (unsigned)seen.sa_flags, seen.sa_restorer,
                                         os_signal_bits(&seen.sa_mask)};
    }
    if (has_set)
        after_setting(number);
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    if (action)
        moved_handler_note(number, action);
    int result = NEXT(sigaction)(number, action, old);
    if (result != 0)
        return result;
    if (old)
        hide_ours(number, old);
    if (action)
        after_setting(number);
    return 0;
}

static sighandler_t set_handler(sighandler_t (*next)(int, sighandler_t), int number,
                                sighandler_t handler)
{
    sighandler_t old =
        moved_handler_hide(number, hidden_handler_hide(number, next(number, handler)));
    if (old != SIG_ERR)
        after_setting(number);
    return old;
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
EXPORT sighandler_t ssignal(int, sighandler_t) __attribute__((alias("signal")));
EXPORT sighandler_t __sysv_signal(int, sighandler_t) __attribute__((alias("sysv_signal")));
