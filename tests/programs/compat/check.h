#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define CHECK(condition)                                                            \
    do {                                                                            \
        if (!(condition)) {                                                         \
            fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition); \
            _Exit(2);                                                               \
        }                                                                           \
    } while (0)

/* Keeps the compiler from removing an allocation. */
static inline void *used(void *block)
{
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

static inline __attribute__((always_inline)) void burn_ms(long ms)
{
    clock_t end = clock() + ms * (CLOCKS_PER_SEC / 1000);
    while (clock() < end) {
        for (int i = 0; i < 100000; i++)
            __asm__ volatile("");
    }
}
