/* Loses 40 bytes; then many threads end the process at once, while main returns.
 * Arguments: "exit" or "errx", and the status of one thread, which is the last to call. */
#include "../leaks/case.h"

#include <err.h>

enum { EXIT_THREADS = 12, ERRX_THREADS = 5 };

static pthread_barrier_t barrier;
static int calls_libc_only, last_status;

static void *worker(void *is_last)
{
    pthread_barrier_wait(&barrier);
    if (is_last)
        usleep(1000);
    if (calls_libc_only)
        errx(0, "done");
    exit(is_last ? last_status : 0);
}

/* Keeps the process alive until the last thread has called. */
static void wait_for_failure(void)
{
    usleep(200000);
}

NOINLINE void leak_before_exit(void)
{
    lose(malloc(40));
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    calls_libc_only = !strcmp(argv[1], "errx");
    last_status = atoi(argv[2]);
    int threads = calls_libc_only ? ERRX_THREADS : EXIT_THREADS;
    for (int i = 0; last_status && i < threads; i++)
        atexit(wait_for_failure);
    leak_before_exit();
    scrub();
    pthread_barrier_init(&barrier, NULL, threads + 1);
    for (long i = 1; i <= threads; i++)
        start_thread(worker, (void *)(i / threads));
    pthread_barrier_wait(&barrier);
    return 0;
}
