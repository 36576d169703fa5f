/* Guards on the calls that set and read signal actions. */
#include "api/next.h"
#include "api/signals/claims.h"
#include "api/signals/shield.h"

/* Programs still call what glibc has deprecated. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static void after_setting(int number)
{
    signal_claims_renew(number);
    shield_renew(number);
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    int result = NEXT(sigaction)(number, action, old);
    if (result != 0)
        return result;
    if (old) {
        signal_claims_hide_in_action(number, old);
        shield_hide_in_action(number, old);
    }
    if (action)
        after_setting(number);
    return 0;
}

static sighandler_t set_handler(sighandler_t (*next)(int, sighandler_t), int number,
                                sighandler_t handler)
{
    sighandler_t old = next(number, handler);
    if (old != SIG_ERR)
        after_setting(number);
    return signal_claims_hide_handler(old);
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
