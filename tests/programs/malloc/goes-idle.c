/* Four threads fill 512 MiB between them and free it. Prints the MiB that stay resident.
 * Usage: goes-idle MIN_BYTES MAX_BYTES own|swapped|staggered ordered|shuffled
 *   swapped: each frees a share of every thread's blocks
 *   staggered: each frees its blocks before the next one starts */
#include "resident.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { THREADS = 4, TOTAL_BYTES = 512 * MIB };

static size_t min_bytes, max_bytes, share;
static int is_swapped, is_staggered, is_shuffled;
static char **blocks;
static pthread_barrier_t filled, freed;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static void *work(void *argument)
{
    size_t self = (size_t)argument;
    unsigned seed = self;
    char **own = blocks + self * share;
    if (is_staggered)
        pthread_mutex_lock(&turn);
    for (size_t i = 0; i < share; i++) {
        size_t bytes = min_bytes + rand_r(&seed) % (max_bytes - min_bytes + 1);
        size_t other = is_shuffled ? rand_r(&seed) % (i + 1) : i;
        own[i] = own[other];
        own[other] = memset(malloc(bytes), 1, bytes);
    }
    if (!is_staggered)
        pthread_barrier_wait(&filled);
    for (size_t i = 0; i < share; i++)
        free(blocks[(is_swapped ? (self + i) % THREADS : self) * share + i]);
    if (is_staggered)
        pthread_mutex_unlock(&turn);
    pthread_barrier_wait(&freed);
    pause();
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    min_bytes = atol(argv[1]);
    max_bytes = atol(argv[2]);
    is_swapped = !strcmp(argv[3], "swapped");
    is_staggered = !strcmp(argv[3], "staggered");
    is_shuffled = !strcmp(argv[4], "shuffled");
    share = TOTAL_BYTES / THREADS / ((min_bytes + max_bytes) / 2);
    size_t list_bytes = THREADS * share * sizeof *blocks;
    blocks = mmap(NULL, list_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_barrier_init(&filled, NULL, THREADS);
    pthread_barrier_init(&freed, NULL, THREADS + 1);
    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&(pthread_t){0}, NULL, work, (void *)i);
    pthread_barrier_wait(&freed);
    munmap(blocks, list_bytes);
    printf("%zu\n", resident_mib());
    return 0;
}
