/* interrupted_starts exit|fork|raw_exit: handlers end threads or fork just as the threads start, or
 * threads end past libc. Prints how many timers were left behind, or taken from children. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Timers are numbered in turn, so a child with this many has any id that its parent has used. */
enum { STARTS = 1000, CHILD_TIMERS = STARTS + 10, FORK_EVERY = 8, RAW_EXITS = 20, STEP_NS = 1000 };

static atomic_bool has_started, was_early, is_handled, is_child;
static atomic_int robbed_children;
static timer_t own_timers[CHILD_TIMERS];

static void spin(clockid_t clock, long ns)
{
    struct timespec start, now;
    clock_gettime(clock, &start);
    do
        clock_gettime(clock, &now);
    while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < ns);
}

static int count_timers(void)
{
    FILE *list = fopen("/proc/self/timers", "r");
    int count = 0;
    for (char line[100]; fgets(line, sizeof line, list);)
        count += strncmp(line, "ID:", 3) == 0;
    fclose(list);
    return count;
}

static void end_thread(int number)
{
    (void)number;
    was_early = !has_started;
    pthread_exit(NULL);
}

static void fork_and_wait(int number)
{
    (void)number;
    was_early = !has_started;
    /* The next few threads start slowly after a fork, and are hard to hit. */
    static int early_calls;
    if (was_early && ++early_calls % FORK_EVERY == 0) {
        int status = 0;
        if (fork() == 0)
            is_child = true;
        else if (wait(&status) < 0 || status)
            robbed_children++;
    }
    is_handled = true;
}

/* In a child, after its only thread has ended. */
static void check_own_timers(void)
{
    void (*stop)(void) = dlsym(RTLD_DEFAULT, "ProfilerStop");
    if (stop)
        stop();
    for (int i = 0; i < CHILD_TIMERS; i++) {
        if (timer_gettime(own_timers[i], &(struct itimerspec){0}) != 0)
            _exit(1);
    }
}

static void *await_signal(void *unused)
{
    has_started = true;
    while (!is_handled)
        sched_yield();
    if (!is_child)
        return unused;
    struct sigevent silent = {.sigev_notify = SIGEV_NONE};
    for (int i = 0; i < CHILD_TIMERS; i++)
        timer_create(CLOCK_MONOTONIC, &silent, &own_timers[i]);
    atexit(check_own_timers);
    return unused;
}

/* The delay homes in on the moment just before the routine starts. */
static void interrupt_starts(void (*handler)(int))
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    long delay_ns = 0;
    for (int i = 0; i < STARTS; i++) {
        pthread_t thread;
        has_started = is_handled = false;
        if (pthread_create(&thread, NULL, await_signal, NULL) != 0)
            abort();
        spin(CLOCK_MONOTONIC, delay_ns);
        pthread_kill(thread, SIGUSR1);
        pthread_join(thread, NULL);
        delay_ns += (was_early ? 1 : -1) * (STEP_NS + delay_ns / 32);
    }
}

static void *end_by_libc(void *unused)
{
    pthread_exit(unused);
}

static void *end_by_system_call(void *unused)
{
    syscall(SYS_exit, 0);
    return unused;
}

static void run_thread(void *(*routine)(void *))
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, routine, NULL) != 0)
        abort();
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    int timers = count_timers();
    /* The first pthread_exit loads libgcc, which a handler must not. */
    run_thread(end_by_libc);
    if (strcmp(argv[1], "exit") == 0) {
        interrupt_starts(end_thread);
    } else if (strcmp(argv[1], "fork") == 0) {
        interrupt_starts(fork_and_wait);
    } else {
        for (int i = 0; i < RAW_EXITS; i++)
            run_thread(end_by_system_call);
    }
    /* Time for a search to find that threads have gone. */
    spin(CLOCK_THREAD_CPUTIME_ID, 300000000);
    printf("left %d, taken %d\n", count_timers() - timers, robbed_children);
    return 0;
}
