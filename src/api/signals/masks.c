/* Guards on the calls that set the signal mask. glibc keeps the reserved signal out of any set that
 * the program passes, so blocking needs no guard. */
#include "api/next.h"
#include "api/signals/shield.h"
#include "base/side_stack.h"
#include "sampler/stack/unwinder.h"

static void before_masking(int how, const sigset_t *set)
{
    if (set && how == SIG_UNBLOCK)
        shield_lift_outside_handlers();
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
