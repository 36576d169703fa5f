/* Patterns that leave a few small blocks behind, again and again. Prints the MiB that are resident
 * at the end, when under 10 MiB are live.
 * Usage: survivors threads|shrunk */
#include "resident.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 2000, SIZES = 8, SIZE_STEP = 16, TEMPORARIES = 128, BUFFERS = 100 };

static void *volatile kept;
static void *results[SIZES];

static void *touched(size_t bytes)
{
    return memset(malloc(bytes), 1, bytes);
}

/* Like a server's thread for one connection, which adds to a cache and hands back a result. */
static void *serve(void *unused)
{
    for (size_t size = 0; size < SIZES; size++) {
        size_t bytes = (size + 1) * SIZE_STEP;
        void *volatile temporaries[TEMPORARIES];
        for (size_t i = 0; i < TEMPORARIES; i++)
            temporaries[i] = touched(bytes);
        kept = touched(bytes);
        results[size] = touched(bytes);
        for (size_t i = 0; i < TEMPORARIES; i++)
            free(temporaries[i]);
    }
    return unused;
}

static void run_short_threads(void)
{
    for (size_t i = 0; i < THREADS; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, serve, NULL);
        pthread_join(thread, NULL);
        for (size_t size = 0; size < SIZES; size++)
            free(results[size]);
    }
}

/* Like reading input of unknown length into the biggest buffer that it could need. */
static void shrink_buffers(void)
{
    enum { ROOM_BYTES = 100 * MIB, USED_BYTES = 80000 };
    for (size_t i = 0; i < BUFFERS; i++)
        kept = realloc(memset(malloc(ROOM_BYTES), 1, USED_BYTES), USED_BYTES);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    if (!strcmp(argv[1], "threads"))
        run_short_threads();
    else
        shrink_buffers();
    printf("%zu\n", resident_mib());
    return 0;
}
