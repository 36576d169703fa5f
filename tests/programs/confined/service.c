/* A service with known costs, which makes only ordinary calls. It fills 16 MiB in fill_cache, loses
 * 4321 bytes in lose_block, and computes in two threads. A third sleeps, with the only pointer to a
 * block on its stack. Its argument says what follows: return, wait (for a line), fork, exec or
 * crash. It prints the CPU time of compute_in_main and of compute_in_worker, in microseconds. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline, noipa)) static

enum { BLOCKS = 16384, BLOCK_BYTES = 1024, LOST_BYTES = 4321, WORK_US = 150000 };

static char *volatile cache[BLOCKS];
static sem_t asleep;

static long thread_cpu_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

APART long compute(void)
{
    long start = thread_cpu_us();
    while (thread_cpu_us() < start + WORK_US) {
        for (volatile int i = 0; i < 200000; i++) {
        }
    }
    return thread_cpu_us() - start;
}

APART void compute_in_main(long *us)
{
    *us = compute();
}

APART void *compute_in_worker(void *us)
{
    *(long *)us = compute();
    return NULL;
}

APART void fill_cache(void)
{
    for (int i = 0; i < BLOCKS; i++)
        memset(cache[i] = malloc(BLOCK_BYTES), 1, BLOCK_BYTES);
}

APART void *lose_block(void *unused)
{
    static void *volatile block;
    block = malloc(LOST_BYTES);
    if (block)
        block = NULL;
    return unused;
}

APART void *hold_block(void *unused)
{
    char *volatile block = malloc(777);
    sem_post(&asleep);
    while (block)
        pause();
    return unused;
}

static int fork_and_wait(void)
{
    long us;
    int status = 0;
    if (fork() == 0) {
        compute_in_main(&us);
        exit(0);
    }
    wait(&status);
    printf("child %d\n", WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status));
    return 0;
}

int main(int argc, char **argv)
{
    const char *ending = argc > 1 ? argv[1] : "return";
    pthread_t sleeper, loser, worker;
    long main_us = 0, worker_us = 0;
    sem_init(&asleep, 0, 0);
    pthread_create(&sleeper, NULL, hold_block, NULL);
    sem_wait(&asleep);
    pthread_create(&loser, NULL, lose_block, NULL);
    pthread_create(&worker, NULL, compute_in_worker, &worker_us);
    fill_cache();
    compute_in_main(&main_us);
    pthread_join(worker, NULL);
    pthread_join(loser, NULL);
    printf("%ld %ld\n", main_us, worker_us);
    fflush(stdout);

    if (strcmp(ending, "wait") == 0)
        getchar();
    if (strcmp(ending, "fork") == 0)
        return fork_and_wait();
    if (strcmp(ending, "exec") == 0)
        return execl(argv[0], argv[0], "return", NULL);
    if (strcmp(ending, "crash") == 0)
        *(volatile char *)"read-only" = 0;
    return 0;
}
