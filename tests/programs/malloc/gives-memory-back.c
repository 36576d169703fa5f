/* A thread fills 256 MiB with mixed sizes, which are freed in a shuffled order. Prints the share of
 * the blocks' pages that stays resident, in percent.
 * Usage: gives-memory-back owner|sleeper|ended, for what the thread is when its blocks are freed */
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { BLOCKS = 1 << 18, MAX_SIZE = 2048 };
static char *blocks[BLOCKS];
static sem_t filled;

static void *fill(void *stays)
{
    for (size_t i = 0; i < BLOCKS; i++)
        blocks[i] = memset(malloc(1 + i * 7919 % MAX_SIZE), 1, 1 + i * 7919 % MAX_SIZE);
    sem_post(&filled);
    if (stays)
        pause();
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    if (argc != 2)
        return 2;
    if (!strcmp(argv[1], "owner")) {
        fill(NULL);
    } else {
        void *stays = strcmp(argv[1], "sleeper") ? NULL : argv;
        pthread_create(&thread, NULL, fill, stays);
        if (!stays)
            pthread_join(thread, NULL);
    }
    sem_wait(&filled);
    for (size_t i = 0; i < BLOCKS; i++)
        free(blocks[i * 40507 % BLOCKS]);

    size_t resident = 0, page = getpagesize();
    for (size_t i = 0; i < BLOCKS; i++) {
        unsigned char state = 0;
        mincore((void *)((uintptr_t)blocks[i] / page * page), 1, &state);
        resident += state & 1;
    }
    printf("%zu\n", resident * 100 / BLOCKS);
    return 0;
}
