#include "namespace.h"

#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { KEYS = 8, THREADS = 3 };

static _Thread_local void *volatile uses, *volatile kept;
static pthread_key_t keys[KEYS];
static int destroyed;

static void count_destroyed(void *value)
{
    if (value != keys)
        abort();
    destroyed++;
}

static void use_keys(void)
{
    for (int i = 0; i < KEYS; i++) {
        if (pthread_getspecific(keys[i]) || pthread_setspecific(keys[i], keys))
            abort();
    }
}

static void *use_variables(void *unused)
{
    uses = unused;
    use_keys();
    return unused;
}

static void run_threads(void)
{
    destroyed = 0;
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, use_variables, NULL) || pthread_join(thread, NULL))
            abort();
    }
    if (destroyed != KEYS * THREADS)
        abort();
}

__attribute__((constructor)) static void start(void)
{
    for (int i = 0; i < KEYS; i++)
        pthread_key_create(&keys[i], count_destroyed);
    run_threads();
    kept = malloc(100); /* no leak, wherever the loader has put the variable */
}

static void take(char *block)
{
    if (malloc_usable_size(block) < HANDED_BYTES)
        abort();
    block = realloc(block, 100 * (size_t)HANDED_BYTES);
    if (!block || strcmp(block, "handed") != 0)
        abort();
    free(block);
}

static char *give(void)
{
    return memcpy(malloc(HANDED_BYTES), "handed", sizeof "handed");
}

static void *sleep_on(void *unused)
{
    while (!unused)
        pause();
    return unused;
}

static void cancel_a_thread(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, sleep_on, NULL))
        abort();
    usleep(20000);
    if (pthread_cancel(thread) || pthread_join(thread, NULL))
        abort();
}

static void quit(void)
{
    printf("flushed");
    exit(0);
}

const struct plugin plugin = {run_threads, use_keys, take, give, cancel_a_thread, quit};
