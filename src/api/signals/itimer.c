/* Guards on the calls by which a program uses ITIMER_PROF itself. glibc's profil, and so gprof, set
 * it and SIGPROF from the inside, past the other guards. */
#include "api/next.h"
#include "api/signals/timer_signal.h"

#include <sys/gmon.h>
#include <sys/profil.h>
#include <sys/time.h>
#include <unistd.h>

EXPORT int setitimer(__itimer_which_t which, const struct itimerval *value, struct itimerval *old)
{
    if (which == ITIMER_PROF)
        timer_signal_give_up_if(SIGPROF);
    return NEXT(setitimer)(which, value, old);
}

EXPORT int getitimer(__itimer_which_t which, struct itimerval *value)
{
    if (which == ITIMER_PROF)
        timer_signal_give_up_if(SIGPROF);
    return NEXT(getitimer)(which, value);
}

EXPORT int profil(unsigned short *counts, size_t bytes, size_t offset, unsigned scale)
{
    timer_signal_give_up_if(SIGPROF);
    return NEXT(profil)(counts, bytes, offset, scale);
}

EXPORT int sprofil(struct prof *regions, int count, struct timeval *period, unsigned flags)
{
    timer_signal_give_up_if(SIGPROF);
    return NEXT(sprofil)(regions, count, period, flags);
}

EXPORT void monstartup(unsigned long low_pc, unsigned long high_pc)
{
    timer_signal_give_up_if(SIGPROF);
    NEXT(monstartup)(low_pc, high_pc);
}

EXPORT void __monstartup(unsigned long, unsigned long) __attribute__((alias("monstartup")));
