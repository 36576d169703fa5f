/* A raw clone waits for no thread, not even one that a signal has parked inside malloc. Its child
 * allocates: on glibc its arena is free, since the other threads have theirs. */
#define _GNU_SOURCE
#include "host.h"

#include <pthread.h>
#include <semaphore.h>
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

static sem_t parked, resumed;

static void park(int number)
{
    (void)number;
    sem_post(&parked);
    while (sem_wait(&resumed)) {
    }
}

static void *allocate_in_thread(void *unused)
{
    use_large_blocks();
    return unused;
}

static void run_child(void)
{
    alarm(20);
    use_large_blocks();
    /* What it frees is reused. */
    void *volatile first = malloc(3000), *volatile next = first;
    int uses = 0;
    for (int i = 0; i < 1000; i++, uses += next == first) {
        free(next);
        next = malloc(3000);
    }
    CHECK(uses > 0);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, allocate_in_thread, NULL) == 0 &&
          pthread_join(thread, NULL) == 0);
    _exit(0);
}

int main(void)
{
    pthread_t threads[2];
    alarm(100);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = park}, NULL);
    CHECK(sem_init(&parked, 0, 0) == 0 && sem_init(&resumed, 0, 0) == 0);
    for (int i = 0; i < 2; i++)
        CHECK(pthread_create(&threads[i], NULL, churn, NULL) == 0);
    for (int round = 0; round < 60; round++) {
        int parks = round % 2, status;
        if (parks) {
            CHECK(pthread_kill(threads[0], SIGUSR1) == 0);
            while (sem_wait(&parked)) {
            }
        }
        if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0)
            run_child();
        CHECK(wait(&status) > 0 && status == 0);
        if (parks)
            sem_post(&resumed);
    }
    return 0;
}
