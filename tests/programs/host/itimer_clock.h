#pragma once

#include <stdlib.h>
#include <time.h>

/* The CPU time that ITIMER_PROF counts. The kernel charges it by whole ticks, so on a busy machine
 * it can be over twice the true time. */
static inline long itimer_clock_ms(void)
{
    const clockid_t own_profiling_clock = -8;
    struct timespec now;
    if (clock_gettime(own_profiling_clock, &now) != 0)
        abort();
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
