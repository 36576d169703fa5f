/* Allocates once, computes without allocating, and is killed. */
#include "work.h"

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

int main(int argc, char **argv)
{
    const char *where = argv[argc - 1];
    pthread_t thread;
    if (!strcmp(where, "thread") && !pthread_create(&thread, NULL, compute, NULL))
        pthread_join(thread, NULL);
    if (!strcmp(where, "child") && fork())
        wait(NULL);
    else
        compute(NULL);
    raise(SIGKILL);
}
