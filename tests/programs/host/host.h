/* What the host cases share. Each passes on plain glibc, prints why if it fails, and exits with 1.
 */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition)                                           \
    do {                                                           \
        if (!(condition)) {                                        \
            dprintf(1, "line %d: not %s\n", __LINE__, #condition); \
            _exit(1);                                              \
        }                                                          \
    } while (0)

static inline long thread_cpu_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Safe in signal handlers. */
static inline void burn_ms(long ms)
{
    for (long end = thread_cpu_us() + ms * 1000; thread_cpu_us() < end;) {
        for (volatile int i = 0; i < 100000; i++) {
        }
    }
}

/* Gives both profilers something to sample. */
static inline void work_ms(long ms)
{
    for (long end = thread_cpu_us() + ms * 1000; thread_cpu_us() < end;) {
        for (int i = 0; i < 200; i++) {
            void *volatile block = malloc(16 + i * 37);
            free(block);
        }
    }
}
