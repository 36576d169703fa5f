/* fixed_rate PERIOD_US STAGE_US TURNS: wakes on a fixed schedule and runs three equal stages.
 * Prints the CPU time of each in nanoseconds. Each turn starts a tenth of a stage after a kernel
 * tick. */
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define SECOND INT64_C(1000000000)

static int64_t now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

#define STAGE(name)                                                                        \
    int64_t name##_ns;                                                                     \
    __attribute__((noinline)) void name(int64_t ns)                                        \
    {                                                                                      \
        name##_ns -= now_ns(CLOCK_THREAD_CPUTIME_ID);                                      \
        for (int64_t end = now_ns(CLOCK_MONOTONIC) + ns; now_ns(CLOCK_MONOTONIC) < end;) { \
            for (volatile int i = 0; i < 2000; i++) {                                      \
            }                                                                              \
        }                                                                                  \
        name##_ns += now_ns(CLOCK_THREAD_CPUTIME_ID);                                      \
    }
STAGE(decode)
STAGE(mix)
STAGE(encode)

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    int64_t period_ns = atol(argv[1]) * 1000, stage_ns = atol(argv[2]) * 1000;
    for (int64_t tick = now_ns(CLOCK_MONOTONIC_COARSE); now_ns(CLOCK_MONOTONIC_COARSE) == tick;) {
    }
    int64_t next_ns = now_ns(CLOCK_MONOTONIC) + stage_ns / 10;
    for (long turns = atol(argv[3]); turns > 0; turns--) {
        next_ns += period_ns;
        struct timespec wake = {next_ns / SECOND, next_ns % SECOND};
        if (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL))
            return 1;
        decode(stage_ns);
        mix(stage_ns);
        encode(stage_ns);
    }
    printf("%ld %ld %ld\n", (long)decode_ns, (long)mix_ns, (long)encode_ns);
}
