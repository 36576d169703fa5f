/* The main thread changes folder and ends while others work on. The process must end with the last
 * of them, and run its exit handlers. */
#include "host.h"

#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 3 };
static atomic_int finished;

static void *worker(void *unused)
{
    work_ms(40);
    finished++;
    return unused;
}

static void at_exit(void)
{
    work_ms(10);
    CHECK(finished == THREADS);
}

int main(void)
{
    CHECK(chdir("/") == 0);
    atexit(at_exit);
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, worker, NULL) == 0);
        pthread_detach(thread);
    }
    pthread_exit(NULL);
}
