/* Starts, dumps and stops the heap profiler from code, at awkward moments. */
#include "site.h"

#include <hprof.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>

#pragma weak hprof_start
#pragma weak hprof_dump
#pragma weak hprof_stop

enum { THREADS = 3, BLOCK_BYTES = 48 };

static atomic_int done, handled;

SITE void *allocate(size_t size)
{
    return keep(malloc(size));
}

/* Both runs allocate from one stack, so only the run tells their blocks apart. */
static void restart(size_t runs)
{
    void *from_before = allocate(1000);
    for (size_t run = 1; run <= runs; run++) {
        check(hprof_start(HPROF_HEAP, run == 1 ? "one" : "two") == 0);
        check(hprof_start(HPROF_HEAP, "again") == -1);
        void *block = allocate(run * 200);
        free(from_before);
        from_before = block;
        check(hprof_dump(HPROF_HEAP, "my reason") == 0);
        check(hprof_stop(HPROF_HEAP) == 0 && hprof_dump(HPROF_HEAP, NULL) == -1);
        allocate(4000);
    }
}

static void *churn(void *unused)
{
    while (!done)
        free(allocate(BLOCK_BYTES));
    return unused;
}

static void among_busy_threads(void (*step)(void), size_t rounds)
{
    pthread_t threads[THREADS];
    for (int index = 0; index < THREADS; index++)
        check(pthread_create(&threads[index], NULL, churn, NULL) == 0);
    while (rounds--)
        step();
    done = 1;
    for (int index = 0; index < THREADS; index++)
        check(pthread_join(threads[index], NULL) == 0);
}

static void stop_and_start(void)
{
    check(hprof_stop(HPROF_HEAP) == 0 && hprof_start(HPROF_HEAP, "heap") == 0);
    usleep(500);
}

static void restart_busy(size_t rounds)
{
    among_busy_threads(stop_and_start, rounds);
}

static void fork_and_dump(void)
{
    pid_t child = fork();
    if (child == 0) {
        allocate(7);
        _exit(hprof_dump(HPROF_HEAP, "child"));
    }
    int status = 1;
    check(waitpid(child, &status, 0) == child && status == 0);
}

static void fork_busy(size_t rounds)
{
    among_busy_threads(fork_and_dump, rounds);
}

static void arm_alarm(void (*handler)(int))
{
    signal(SIGALRM, handler);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 700}, NULL);
}

static void dump_in_handler(int number)
{
    check(number == SIGALRM && hprof_dump(HPROF_HEAP, "handler") == 0);
    handled++;
}

/* The alarm comes inside malloc, free, a sample or a dump. */
static void interrupt_with(void (*handler)(int))
{
    int seen = handled;
    arm_alarm(handler);
    while (handled == seen)
        free(allocate(BLOCK_BYTES));
}

static void interrupt_with_dump(void)
{
    interrupt_with(dump_in_handler);
}

static void dump_from_signals(size_t rounds)
{
    among_busy_threads(interrupt_with_dump, rounds);
}

static void stop_in_handler(int number)
{
    check(number == SIGALRM && hprof_stop(HPROF_HEAP) == 0);
    handled++;
}

static void stop_from_signals(size_t rounds)
{
    while (rounds--) {
        interrupt_with(stop_in_handler);
        check(hprof_start(HPROF_HEAP, "heap") == 0);
    }
}

static void on_fiber(void)
{
    allocate(2 * MIB);
    check(hprof_dump(HPROF_HEAP, "fiber") == 0);
}

static void tiny_stack(size_t bytes)
{
    static char memory[64 * KIB];
    static ucontext_t fiber, scheduler;
    size_t margin = sizeof memory - bytes;
    check(getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = memory + margin, .ss_size = bytes};
    fiber.uc_link = &scheduler;
    makecontext(&fiber, on_fiber, 0);
    check(swapcontext(&scheduler, &fiber) == 0);
    for (size_t index = 0; index < margin; index++)
        check(memory[index] == 0);
}

static void *allocate_while_cancelled(void *unused)
{
    pthread_cancel(pthread_self());
    allocate(2 * MIB);
    done = hprof_dump(HPROF_HEAP, "cancelled") == 0;
    pthread_testcancel();
    return unused;
}

static void cancelled(size_t unused)
{
    (void)unused;
    pthread_t thread;
    void *result = NULL;
    check(pthread_create(&thread, NULL, allocate_while_cancelled, NULL) == 0);
    check(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED && done);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"restart", restart},
        {"restart_busy", restart_busy},
        {"fork_busy", fork_busy},
        {"dump_from_signals", dump_from_signals},
        {"stop_from_signals", stop_from_signals},
        {"tiny_stack", tiny_stack},
        {"cancelled", cancelled},
        {0},
    };
    return run_scenario(scenarios, argc, argv);
}
