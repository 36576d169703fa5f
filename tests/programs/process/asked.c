/* Targets for the tool's requests. Each prints a line once it is ready. */
#define _GNU_SOURCE
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { BLOCKS = 4000, BLOCK_BYTES = 16000, NOBODY = 65534 };

static void *volatile blocks[BLOCKS];

static void fill_and_free(void)
{
    for (int i = 0; i < BLOCKS; i++)
        memset(blocks[i] = malloc(BLOCK_BYTES), 1, BLOCK_BYTES);
    for (int i = 0; i < BLOCKS; i++)
        free(blocks[i]);
}

static pthread_barrier_t all_have_freed;

static void *free_many_sizes(void *unused)
{
    void *volatile blocks[4000];
    for (size_t i = 0; i < 4000; i++)
        blocks[i] = memset(malloc(64 + i * 8), 1, 64 + i * 8);
    for (size_t i = 0; i < 4000; i++)
        free(blocks[i]);
    pthread_barrier_wait(&all_have_freed);
    for (;;)
        pause();
    return unused;
}

static void free_in_threads(void)
{
    pthread_barrier_init(&all_have_freed, NULL, 5);
    for (int i = 0; i < 4; i++)
        pthread_create(&(pthread_t){0}, NULL, free_many_sizes, NULL);
    pthread_barrier_wait(&all_have_freed);
}

static int wait_for_input(int timeout_ms)
{
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, timeout_ms);
}

int main(int argc, char **argv)
{
    const char *how = argc > 1 ? argv[1] : "";
    if (!strcmp(how, "frees"))
        fill_and_free();
    if (!strcmp(how, "threads-free"))
        free_in_threads();
    if (!strcmp(how, "frees-untouched")) {
        void *volatile block = malloc(30 << 20);
        free(block);
    }
    if (!strcmp(how, "undumpable"))
        prctl(PR_SET_DUMPABLE, 0);
    if (!strcmp(how, "drops") && setuid(NOBODY))
        return 2;
    if (strcmp(how, "again") != 0) {
        puts("ok");
        fflush(stdout);
    }
    if (!strcmp(how, "execs") || !strcmp(how, "again")) {
        if (wait_for_input(1) <= 0)
            execl("/proc/self/exe", argv[0], "again", (char *)NULL);
        return 0;
    }
    return wait_for_input(-1) == 1 ? 0 : errno;
}
