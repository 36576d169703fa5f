/* Patterns that bias a careless sampler. Each prints lines of FUNCTION SIZE ALLOCATED LIVE, the
 * last two in blocks. */
#include "site.h"

#include <pthread.h>

SITE void *first(size_t size)
{
    return keep(malloc(size));
}

SITE void *second(size_t size)
{
    return keep(malloc(size));
}

SITE void *resize(void *block, size_t size)
{
    return keep(realloc(block, size));
}

/* Keeps every fourth block. */
static void one_size(size_t size)
{
    size_t count = size < 256 ? 2000000 : 512 * MIB / size / 4 * 4;
    for (size_t index = 0; index < count; index++) {
        void *block = first(size);
        if (index % 4)
            free(block);
    }
    SAY("first %zu %zu %zu\n", size, count, count / 4);
}

static void alternate(size_t size)
{
    enum { PAIRS = 1000000 };
    for (int pair = 0; pair < PAIRS; pair++) {
        free(first(size));
        free(second(size));
    }
    SAY("first %zu %d 0\nsecond %zu %d 0\n", size, PAIRS, size, PAIRS);
}

/* Steps that stay in place, and steps that move. */
static void reallocate(size_t base)
{
    enum { ROUNDS = 20000, STEPS = 20 };
    for (int round = 0; round < ROUNDS; round++) {
        void *block = first(base);
        for (size_t step = 1; step <= STEPS; step++)
            block = resize(block, base + step * step);
        free(block);
    }
    SAY("first %zu %d 0\n", base, ROUNDS);
    for (size_t step = 1; step <= STEPS; step++)
        SAY("resize %zu %d 0\n", base + step * step, ROUNDS);
}

static void *live_briefly(void *size)
{
    free(first((size_t)size));
    return second((size_t)size);
}

static void short_threads(size_t size)
{
    enum { THREADS = 4000 };
    for (int index = 0; index < THREADS; index++) {
        pthread_t thread;
        check(pthread_create(&thread, NULL, live_briefly, (void *)size) == 0);
        check(pthread_join(thread, NULL) == 0);
    }
    SAY("first %zu %d 0\nsecond %zu %d %d\n", size, THREADS, size, THREADS, THREADS);
}

enum { WORKERS = 4, HANDOVERS = 200000 };

static void *hand_over(void *size)
{
    static void *shared;
    for (int index = 0; index < HANDOVERS; index++)
        free(__atomic_exchange_n(&shared, first((size_t)size), __ATOMIC_ACQ_REL));
    return NULL;
}

static void busy_threads(size_t size)
{
    pthread_t threads[WORKERS];
    for (int index = 0; index < WORKERS; index++)
        check(pthread_create(&threads[index], NULL, hand_over, (void *)size) == 0);
    for (int index = 0; index < WORKERS; index++)
        check(pthread_join(threads[index], NULL) == 0);
    SAY("first %zu %d 1\n", size, WORKERS * HANDOVERS);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"one_size", one_size},         {"alternate", alternate},
        {"reallocate", reallocate},     {"short_threads", short_threads},
        {"busy_threads", busy_threads}, {0},
    };
    return run_scenario(scenarios, argc, argv);
}
