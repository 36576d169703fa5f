/* Forks while other threads allocate under locks that fork takes too: early-library.c's, and
 * those of stdio. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

void allocate_under_lock(void);
static _Atomic int is_done;

static void *use_library(void *unused)
{
    while (!is_done) {
        allocate_under_lock();
        usleep(1);
    }
    return unused;
}

static void *allocate_holding_stream(void *unused)
{
    while (!is_done) {
        flockfile(stdout);
        usleep(100);
        void *volatile block = malloc(1 << 20);
        free(block);
        funlockfile(stdout);
        usleep(1);
    }
    return unused;
}

static void *flush_all_streams(void *unused)
{
    while (!is_done) {
        fflush(NULL);
        usleep(1);
    }
    return unused;
}

int main(int argc, char **argv)
{
    void *(*const bodies[])(void *) = {use_library, allocate_holding_stream, flush_all_streams};
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, bodies[i], NULL);
    for (long forks = argc > 1 ? strtol(argv[1], NULL, 10) : 0; forks > 0; forks--) {
        if (fork() == 0)
            _exit(0);
        wait(NULL);
    }
    is_done = 1;
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
