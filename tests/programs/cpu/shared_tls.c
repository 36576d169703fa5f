/* A thread from a raw clone shares main's thread-local storage, and is sampled while main
 * allocates. Prints how many signals main ends up blocking. Build it without unwind tables, so that
 * every walk has to ask whether the stack can be read. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { FRAME_BYTES = 5000, SPIN_DEPTH = 40, BLOCK_BYTES = 1 << 20, SECONDS = 3 };

static atomic_bool should_stop, has_stopped;
static void *volatile block;

static __attribute__((noinline)) void descend(int depth, void (*work)(void))
{
    volatile char frame[FRAME_BYTES];
    for (size_t i = 0; i < sizeof frame; i++)
        frame[i] = 0x55;
    if (depth)
        descend(depth - 1, work);
    else
        work();
    frame[0] = 0;
}

static void spin(void)
{
    while (!should_stop) {
    }
}

static void allocate(void)
{
    block = malloc(BLOCK_BYTES);
    free(block);
}

static int run_clone(void *unused)
{
    (void)unused;
    descend(SPIN_DEPTH, spin);
    has_stopped = true;
    return 0;
}

static void *do_nothing(void *unused)
{
    return unused;
}

static int count_blocked(void)
{
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    int count = 0;
    for (int number = 1; number <= SIGSYS; number++)
        count += sigismember(&mask, number);
    return count;
}

int main(void)
{
    /* The sampler looks for threads only once glibc has started one. */
    pthread_t thread;
    if (pthread_create(&thread, NULL, do_nothing, NULL) || pthread_join(thread, NULL))
        return 2;
    static _Alignas(16) char stack[1 << 20];
    int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM;
    if (clone(run_clone, stack + sizeof stack, flags, NULL) < 0)
        return 2;
    time_t end = time(NULL) + SECONDS;
    for (int round = 0; time(NULL) < end && !count_blocked(); round++)
        descend(round % 7, allocate);
    should_stop = true;
    while (!has_stopped)
        sched_yield();
    printf("blocked %d\n", count_blocked());
    return 0;
}
