/* Profiles itself with glibc's profil, as gprof does, which sets SIGPROF and the itimer from inside
 * libc. It must get its ticks at its own rate, and live on after it stops. */
#include "host.h"
#include "itimer_clock.h"

enum { COUNTERS = 1024, ONE_COUNTER_PER_TWO_BYTES = 65536 };
static unsigned short counts[COUNTERS];

static __attribute__((noinline)) void hot(void)
{
    for (volatile int i = 0; i < 3000000; i++) {
    }
}

int main(void)
{
    work_ms(30);
    CHECK(profil(counts, sizeof counts, (size_t)hot, ONE_COUNTER_PER_TWO_BYTES) == 0);
    for (long end = itimer_clock_ms() + 250; itimer_clock_ms() < end;)
        hot();
    unsigned short *volatile off = NULL;
    CHECK(profil(off, 0, 0, 0) == 0); /* NOLINT(clang-analyzer-core.NonNullParamChecker) */
    int ticks = 0;
    for (int i = 0; i < COUNTERS; i++)
        ticks += counts[i];
    CHECK(ticks >= 5 && ticks <= 50);
    work_ms(30);
    return 0;
}
