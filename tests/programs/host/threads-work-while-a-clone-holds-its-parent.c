/* CLONE_VFORK stops the caller until its child ends. This child waits for another thread of the
 * parent, which allocates and forks meanwhile. */
#define _GNU_SOURCE
#include "host.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>

static int started[2], finished[2];

static void *work(void *unused)
{
    char byte;
    CHECK(read(started[0], &byte, 1) == 1);
    void *volatile block = malloc(2000000);
    free(block);
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    CHECK(waitpid(child, NULL, 0) == child);
    CHECK(write(finished[1], &byte, 1) == 1);
    return unused;
}

static int wait_for_work(void *unused)
{
    char byte = 0;
    alarm(30);
    return unused || write(started[1], &byte, 1) != 1 || read(finished[0], &byte, 1) != 1;
}

int main(void)
{
    static _Alignas(16) char stack[65536];
    pthread_t thread;
    int status;
    CHECK(pipe(started) == 0 && pipe(finished) == 0);
    CHECK(pthread_create(&thread, NULL, work, NULL) == 0);
    pid_t child = clone(wait_for_work, stack + sizeof stack, CLONE_VFORK | SIGCHLD, NULL);
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    return pthread_join(thread, NULL);
}
