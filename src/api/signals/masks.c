/* Guards on the calls that block signals. A blocked timer signal would cost samples, and show in
 * sigpending, sigwait and signalfd. As it is given up instead, those need no guards, and the masks
 * that threads and new programs inherit are the program's own. */
#include "api/signals/next.h"
#include "api/signals/shield.h"
#include "api/signals/timer_signal.h"

/* Programs still call what glibc has deprecated. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static void before_masking(int how, const sigset_t *set)
{
    if (set && how == SIG_UNBLOCK)
        shield_lift_outside_handlers();
    else if (set)
        timer_signal_give_up_among(os_signal_bits(set));
}

EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    before_masking(how, set);
    return NEXT(sigprocmask)(how, set, old);
}

EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    before_masking(how, set);
    return NEXT(pthread_sigmask)(how, set, old);
}

EXPORT int sighold(int number)
{
    timer_signal_give_up_if(number);
    return NEXT(sighold)(number);
}

EXPORT int sigblock(int bits)
{
    timer_signal_give_up_among((unsigned)bits);
    return NEXT(sigblock)(bits);
}

EXPORT int sigsetmask(int bits)
{
    timer_signal_give_up_among((unsigned)bits);
    return NEXT(sigsetmask)(bits);
}
