/* What the leak cases share. A case's first line states its leaks. */
#pragma once

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline, noipa))
#define HELPER static __attribute__((noinline, noipa, unused))

#define REQUIRE(condition)                                                  \
    do {                                                                    \
        if (!(condition)) {                                                 \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
            _exit(2);                                                       \
        }                                                                   \
    } while (0)

static void *volatile sink __attribute__((unused));

/* Overwrites the dead stack and the scratch registers. */
HELPER __attribute__((zero_call_used_regs("all"))) void scrub(void)
{
    char pad[65536];
    memset(pad, 0, sizeof pad);
    __asm__ volatile("" : : "r"(pad) : "memory");
}

static inline __attribute__((always_inline)) void lose(void *block)
{
    sink = block;
    sink = NULL;
}

/* The address with every bit flipped, which no scan takes for a pointer. */
HELPER uintptr_t hidden_alloc(size_t size)
{
    return ~(uintptr_t)malloc(size);
}

HELPER void *map_pages(size_t bytes, int flags)
{
    void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | flags, -1, 0);
    REQUIRE(start != MAP_FAILED);
    return start;
}

HELPER pthread_t start_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

HELPER void wait_until(const volatile int *counter, int value)
{
    while (*counter < value)
        usleep(1000);
}

HELPER __attribute__((noreturn)) void sleep_for_ever(void)
{
    for (;;)
        pause();
}
