/* Threads allocate, fork and fail to exec until a signal ends them. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SLOTS = 1024 };

static void *churn(void *unused)
{
    void *volatile blocks[SLOTS] = {0};
    for (uint32_t random = 1;; random = random * 1664525 + 1013904223) {
        size_t slot = (random >> 8) % SLOTS;
        free(blocks[slot]);
        blocks[slot] = malloc(1 + (random >> 18) * (slot % 16));
    }
    return unused;
}

static void *start_others(void *unused)
{
    for (;;) {
        if (fork() == 0)
            _exit(0);
        wait(NULL);
        execl("/no/such/program", "none", NULL);
        usleep(20000);
    }
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, churn, NULL);
    pthread_create(&thread, NULL, churn, NULL);
    pthread_create(&thread, NULL, start_others, NULL);
    puts("ok");
    fflush(stdout);
    /* With the main thread gone, every signal lands in the middle of work. */
    pthread_exit(NULL);
}
