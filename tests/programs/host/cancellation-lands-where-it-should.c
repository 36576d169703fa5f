/* Cancels threads that wait, that spin with asynchronous cancellation, and that allocate without
 * any cancellation point. Each must end at the right place, and run its cleanup handler. */
#include "host.h"

#include <pthread.h>
#include <stdatomic.h>

static atomic_int cleaned, is_ready, has_finished_work;

static void clean(void *unused)
{
    cleaned++;
}

static void waits(void)
{
    is_ready = 1;
    for (;;)
        sleep(100);
}

static void spins(void)
{
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    is_ready = 1;
    for (volatile unsigned i = 0;; i++) {
    }
}

static void allocates(void)
{
    is_ready = 1;
    work_ms(15);
    has_finished_work++;
    waits();
}

static void *victim(void *body)
{
    pthread_cleanup_push(clean, NULL);
    ((void (*)(void))body)();
    pthread_cleanup_pop(0);
    return NULL;
}

int main(void)
{
    enum { ROUNDS = 5 };
    void (*const bodies[])(void) = {waits, spins, allocates};
    for (int i = 0; i < 3 * ROUNDS; i++) {
        pthread_t thread;
        void *result;
        is_ready = 0;
        CHECK(pthread_create(&thread, NULL, victim, bodies[i % 3]) == 0);
        while (!is_ready)
            usleep(1000);
        CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
        CHECK(result == PTHREAD_CANCELED);
    }
    CHECK(cleaned == 3 * ROUNDS && has_finished_work == ROUNDS);
    CHECK(setuid(getuid()) == 0);
    return 0;
}
