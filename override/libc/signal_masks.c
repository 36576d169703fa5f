/* Wraps the calls that set the signal mask. glibc keeps the reserved signal out of any set that
 * the program passes, so blocking needs no wrapper. */
#include "process/next.h"
#include "process/signals/actions.h"

static void before_masking(int how, const sigset_t *set)
{
    if (set && how == SIG_UNBLOCK)
        actions_before_unblocking(set);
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
