// leaks: 70 bytes in 1 blocks from leak_in_main
// The check begins while the kernel is still ending main, which never stops and is never reaped.
#define _GNU_SOURCE
#include "case.h"

#include <fcntl.h>
#include <sched.h>

static pthread_t main_thread;

static void *worker(void *unused)
{
    pthread_join(main_thread, NULL);
    return NULL;
}

NOINLINE void leak_in_main(void)
{
    void *volatile frame[4096];
    frame[0] = malloc(70);
    (void)frame[0];
}

int main(void)
{
    main_thread = pthread_self();
    start_thread(worker, NULL);
    leak_in_main();
    /* A file that only this thread holds is freed after the join has returned. */
    if (unshare(CLONE_FILES) == 0)
        posix_fallocate(memfd_create("ballast", 0), 0, 128 << 20);
    pthread_exit(NULL);
}
