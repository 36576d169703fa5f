/* Allocates once, computes or polls without allocating, and is killed. */
#include "work.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

DEFINE_WORK(work)

static void *compute(void *unused)
{
    work(1.6);
    raise(SIGKILL);
    return unused;
}

static void poll_after_brief_work(void)
{
    work(0.1);
    for (int i = 0; i < 40; i++)
        poll(NULL, 0, 40);
    raise(SIGKILL);
}

int main(int argc, char **argv)
{
    const char *where = argv[argc - 1];
    pthread_t thread;
    if (!strcmp(where, "polls"))
        poll_after_brief_work();
    if (!strcmp(where, "thread") && !pthread_create(&thread, NULL, compute, NULL))
        pthread_join(thread, NULL);
    if (!strcmp(where, "child") && fork())
        wait(NULL);
    else
        compute(NULL);
    raise(SIGKILL);
}
