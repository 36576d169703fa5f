/* The child of a raw clone allocates. On glibc its arena is free: the other threads have theirs. */
#define _GNU_SOURCE
#include "host.h"

#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static void use_large_blocks(void)
{
    void *volatile blocks[8];
    for (int i = 0; i < 8; i++)
        blocks[i] = malloc(2000000 + i * 300000);
    for (int i = 0; i < 8; i++)
        free(blocks[i]);
}

static void *churn(void *unused)
{
    for (;;)
        use_large_blocks();
    return unused;
}

int main(void)
{
    for (int i = 0; i < 2; i++)
        CHECK(pthread_create(&(pthread_t){0}, NULL, churn, NULL) == 0);
    for (int round = 0; round < 60; round++) {
        if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) {
            alarm(20);
            use_large_blocks();
            _exit(0);
        }
        int status;
        CHECK(wait(&status) > 0 && status == 0);
    }
    return 0;
}
