/* A request waits for a lock, then for a pipe, sleeps and computes, while a pool has no work.
 * Prints the wall time of each step in nanoseconds. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

enum { STEP_US = 200000, POOL_THREADS = 4 };

static pthread_mutex_t account = PTHREAD_MUTEX_INITIALIZER, queue = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t has_locked;
static int replies[2];
static volatile long steps;

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

KEEP void *wait_for_work(void *unused)
{
    pthread_setname_np(pthread_self(), "pool");
    pthread_mutex_lock(&queue);
    while (steps >= 0)
        pthread_cond_wait(&has_work, &queue);
    return unused;
}

KEEP void *answer_slowly(void *unused)
{
    pthread_setname_np(pthread_self(), "backend");
    pthread_mutex_lock(&account);
    pthread_barrier_wait(&has_locked);
    usleep(STEP_US);
    pthread_mutex_unlock(&account);
    usleep(STEP_US);
    steps += write(replies[1], "", 1);
    return unused;
}

KEEP void lock_account(void)
{
    steps += pthread_mutex_lock(&account);
}

KEEP void read_reply(void)
{
    char reply;
    steps += read(replies[0], &reply, 1);
}

KEEP void back_off(void)
{
    steps += usleep(STEP_US);
}

KEEP void compute(void)
{
    for (int64_t end = now_ns() + STEP_US * 1000; now_ns() < end;) {
        for (int i = 0; i < 100000; i++)
            steps++;
    }
}

static void print_time(const char *name, void (*step)(void))
{
    int64_t start = now_ns();
    step();
    printf("%s %ld\n", name, (long)(now_ns() - start));
}

int main(void)
{
    pthread_t thread;
    if (pipe(replies))
        return 1;
    for (int i = 0; i < POOL_THREADS; i++)
        pthread_create(&thread, NULL, wait_for_work, NULL);
    pthread_barrier_init(&has_locked, NULL, 2);
    pthread_create(&thread, NULL, answer_slowly, NULL);
    pthread_barrier_wait(&has_locked);
    print_time("lock_account", lock_account);
    print_time("read_reply", read_reply);
    print_time("back_off", back_off);
    print_time("compute", compute);
}
