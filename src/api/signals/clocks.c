/* Guards on the process's CPU clock. Under the itimer the kernel reads it from a sum that moves
 * only at ticks, so a program would measure a millisecond of work as nothing. Reading the thread's
 * clock first brings that sum up to date. */
#include "api/next.h"
#include "api/signals/timer_signal.h"
#include "base/os/os.h"

#include <errno.h>
#include <time.h>

static void update_process_clock(void)
{
    struct timespec unused;
    if (atomic_load_explicit(&timer_signal_was_sigprof, memory_order_relaxed))
        OS_CALL(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &unused);
}

EXPORT clock_t clock(void)
{
    update_process_clock();
    return NEXT(clock)();
}

static NOINLINE int read_clock_slowly(clockid_t id, struct timespec *now)
{
    update_process_clock();
    if (next_functions[GUARDED_clock_gettime])
        return NEXT(clock_gettime)(id, now);
    /* The allocator reads clocks, maybe before the loader can answer dlsym. */
    long error = OS_CALL(SYS_clock_gettime, id, now);
    if (error)
        errno = (int)-error;
    return error ? -1 : 0;
}

EXPORT int clock_gettime(clockid_t id, struct timespec *now)
{
    __typeof__(clock_gettime) *next =
        atomic_load_explicit(&next_functions[GUARDED_clock_gettime], memory_order_relaxed);
    if (UNLIKELY(id == CLOCK_PROCESS_CPUTIME_ID || !next))
        return read_clock_slowly(id, now);
    return next(id, now);
}
