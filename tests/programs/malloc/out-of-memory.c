/* Leaves a given number of KiB of address space, then allocates in every way until refused. Each
 * refusal must be NULL with ENOMEM, and all must work again once the limit is lifted.
 * Usage: out-of-memory SPARE_KIB */
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static const size_t SIZES[] = {100 << 20, 40 << 20, 3 << 20, 200000, 50000, 3000, 600, 16};
static sem_t may_start;

static void need(int holds, const char *what)
{
    if (!holds) {
        dprintf(1, "%s\n", what);
        _exit(1);
    }
}

static void *ask(int way, size_t size)
{
    return way == 0 ? malloc(size) : way == 1 ? calloc(1, size) : memalign(1 << 15, size);
}

/* Returns a chain of all the blocks that were to be had. */
static void **exhaust(void)
{
    void **chain = NULL;
    for (size_t i = 0; i < sizeof SIZES / sizeof *SIZES; i++) {
        for (int way = 2; way >= 0; way--) {
            errno = 0;
            for (void **block; (block = ask(way, SIZES[i])); chain = block)
                *block = chain;
            need(errno == ENOMEM, "a refusal did not set ENOMEM");
        }
    }
    return chain;
}

static void free_chain(void **chain)
{
    while (chain) {
        void **next = *chain;
        free(chain);
        chain = next;
    }
}

/* Its first allocation, which needs a new heap, comes when nothing is left. */
static void *late_thread(void *unused)
{
    sem_wait(&may_start);
    free_chain(exhaust());
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    size_t pages = 0;
    char *volatile kept = strdup("kept");
    FILE *statm = fopen("/proc/self/statm", "r");
    need(argc == 2 && statm && !pthread_create(&thread, NULL, late_thread, NULL), "set-up failed");
    void **earlier = NULL;
    for (int i = 0; i < 4096; i++) {
        void **block = malloc(3000);
        *block = earlier;
        earlier = block;
    }
    need(fscanf(statm, "%zu", &pages) == 1, "no size");
    struct rlimit limit = {pages * getpagesize() + atol(argv[1]) * 1024, RLIM_INFINITY};
    need(!setrlimit(RLIMIT_AS, &limit), "no limit");

    void **chain = exhaust();
    errno = 0;
    /* A smaller one may still fit behind the last block of over a mebibyte. */
    need(!realloc(kept, 3 << 20) && errno == ENOMEM, "realloc was not refused");
    need(!strcmp(kept, "kept"), "a refused realloc damaged its block");
    sem_post(&may_start);
    pthread_join(thread, NULL);
    free_chain(chain);
    free_chain(earlier);
    void *volatile reused = malloc(8 << 20);
    need(reused != NULL, "freed memory cannot be reused");

    limit.rlim_cur = RLIM_INFINITY;
    setrlimit(RLIMIT_AS, &limit);
    for (size_t i = 0; i < sizeof SIZES / sizeof *SIZES; i++)
        need((reused = malloc(SIZES[i])) != NULL, "still refused without the limit");
    return 0;
}
