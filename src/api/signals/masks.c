/* Guards on the calls that block signals. A blocked timer signal would cost samples, and show in
 * sigpending, sigwait and signalfd. As it is given up instead, those need no guards, and the masks
 * that threads and new programs inherit are the program's own. */
#include "api/next.h"
#include "api/signals/shield.h"
#include "api/signals/timer_signal.h"
#include "base/side_stack.h"
#include "sampler/stack/unwinder.h"

/* Programs still call what glibc has deprecated. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static void before_masking(int how, const sigset_t *set)
{
    if (set && how == SIG_UNBLOCK)
        shield_lift_outside_handlers();
    else if (set)
        timer_signal_give_up_among(os_signal_bits(set));
}

/* libunwind sets the mask around its locks. On a side stack everything is blocked already, and
 * glibc would take the reserved signal out again. */
static bool is_own_unwinder(int how)
{
    uintptr_t top, caller_sp;
    return how == SIG_SETMASK && unwinder_is_loaded() &&
           side_stack_find((uintptr_t)__builtin_frame_address(0), &top, &caller_sp);
}

EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    if (is_own_unwinder(how))
        return NEXT(sigprocmask)(SIG_BLOCK, NULL, old);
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
