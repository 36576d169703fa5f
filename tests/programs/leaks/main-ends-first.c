// leaks: 90 bytes in 1 blocks from leak_in_main
// Once main has called pthread_exit its frames are no roots, but the environment above them still is.
#include "case.h"

static pthread_t main_thread;

static void *worker(void *unused)
{
    pthread_join(main_thread, NULL);
    return NULL;
}

NOINLINE void leak_in_main(void)
{
    void *volatile frame[4096];
    frame[0] = malloc(90);
    (void)frame[0];
    putenv(strdup("LC_ALL=POSIX"));
}

int main(void)
{
    main_thread = pthread_self();
    start_thread(worker, NULL);
    leak_in_main();
    pthread_exit(NULL);
}
