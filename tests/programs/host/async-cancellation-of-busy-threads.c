/* Cancels threads that only compute, the first of them by the process's first cancellation. */
#include "host.h"

#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 3, ROUNDS = 10 };

static atomic_int started, cleaned;

static void clean_up(void *unused)
{
    (void)unused;
    work_ms(1);
    cleaned++;
}

static void *spin(void *unused)
{
    pthread_cleanup_push(clean_up, NULL);
    /* NOLINTNEXTLINE(cert-pos47-c) */
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    for (started++; started;) {
    }
    pthread_cleanup_pop(0);
    return unused;
}

int main(void)
{
    for (int round = 1; round <= ROUNDS; round++) {
        pthread_t threads[THREADS];
        for (int i = 0; i < THREADS; i++)
            pthread_create(&threads[i], NULL, spin, NULL);
        while (started < round * THREADS)
            usleep(2000);
        for (int i = 0; i < THREADS; i++)
            pthread_cancel(threads[i]);
        for (int i = 0; i < THREADS; i++) {
            void *result;
            CHECK(pthread_join(threads[i], &result) == 0 && result == PTHREAD_CANCELED);
        }
    }
    CHECK(cleaned == ROUNDS * THREADS);
    return 0;
}
