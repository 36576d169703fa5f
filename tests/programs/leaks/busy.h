/* Threads that never rest, and never lose a block. */
#pragma once

#define _GNU_SOURCE
#include "case.h"

#include <link.h>
#include <stdatomic.h>

enum { BUSY_SLOTS = 512, BUSY_BATCH = 300 };
static void *_Atomic busy_slots[BUSY_SLOTS];
static atomic_int short_threads;

static void *churn(void *seed_bits)
{
    unsigned seed = (unsigned)(uintptr_t)seed_bits;
    for (;;) {
        void *batch[BUSY_BATCH];
        for (int i = 0; i < BUSY_BATCH; i++)
            batch[i] = malloc(i ? rand_r(&seed) % 200 : rand_r(&seed) % 300000);
        batch[0] = realloc(batch[0], 1 + rand_r(&seed) % 3000000);
        for (int i = 0; i < BUSY_BATCH; i++)
            free(atomic_exchange(&busy_slots[rand_r(&seed) % BUSY_SLOTS], batch[i]));
    }
    return NULL;
}

static void *live_briefly(void *argument)
{
    free(argument);
    short_threads--;
    return NULL;
}

static void *spawn(void *unused)
{
    for (;;) {
        while (short_threads > 8)
            sched_yield();
        short_threads++;
        pthread_detach(start_thread(live_briefly, malloc(33)));
    }
    return NULL;
}

static int print_module(struct dl_phdr_info *module, size_t size, void *stream)
{
    return fprintf(stream, "%s\n", module->dlpi_name) < 0;
}

static void *hold_locks(void *stream)
{
    for (;;)
        dl_iterate_phdr(print_module, stream);
    return NULL;
}

HELPER void start_busy_threads(void)
{
    start_thread(churn, (void *)1);
    start_thread(churn, (void *)2);
    start_thread(spawn, NULL);
    start_thread(hold_locks, fopen("/dev/null", "w"));
}
