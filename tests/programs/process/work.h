/* Work that a profile can be searched for, by the name of the function that did it. */
#pragma once

#include <stdlib.h>
#include <time.h>

static void *volatile kept_block;

static inline double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Defines a function that keeps one block of 8 MiB and burns so much CPU time. */
#define DEFINE_WORK(name)                               \
    __attribute__((noinline)) void name(double seconds) \
    {                                                   \
        static void *volatile block;                    \
        kept_block = block = malloc(8 << 20);           \
        double end = thread_seconds() + seconds;        \
        while (thread_seconds() < end) {                \
            for (volatile int i = 0; i < 100000; i++) { \
            }                                           \
        }                                               \
    }
