/* Prints what the kernel has of the profiler's timers, in the situation that the argument names. */
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static void compute(int ms)
{
    for (clock_t end = clock() + ms * CLOCKS_PER_SEC / 1000; clock() < end;) {
        for (volatile int i = 0; i < 500000; i++) {
        }
    }
}

__attribute__((noinline)) void compute_afterwards(void)
{
    compute(400);
    puts("done");
}

static int count_perf_events(void)
{
    char line[512];
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        count += strstr(line, "[perf_event]") != NULL;
    fclose(maps);
    return count;
}

static void *idle(void *barrier)
{
    pthread_barrier_wait(barrier);
    pause();
    return NULL;
}

static void *work_and_count(void *unused)
{
    int before = count_perf_events();
    compute(100);
    printf("%d %d\n", before, count_perf_events());
    return unused;
}

static void busy_thread_among_idle_ones(void)
{
    enum { IDLE_THREADS = 100 };
    static pthread_barrier_t barrier;
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, IDLE_THREADS + 1);
    for (int i = 0; i < IDLE_THREADS; i++)
        pthread_create(&thread, NULL, idle, &barrier);
    pthread_barrier_wait(&barrier);
    pthread_create(&thread, NULL, work_and_count, NULL);
    pthread_join(thread, NULL);
}

static void *yield_for_ever(void *unused)
{
    while (sched_yield() == 0) {
    }
    return unused;
}

/* Prints the events that are left, and how often this thread was switched out in a second. */
static void yield_to_each_other(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    pthread_create(&(pthread_t){0}, NULL, yield_for_ever, NULL);
    for (time_t end = time(NULL) + 2; time(NULL) < end;)
        sched_yield();
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    printf("%d %ld\n", count_perf_events(), usage.ru_nivcsw / 2);
}

static int count_running_timers(void)
{
    int count = 0;
    for (int id = 0; id < 16; id++) {
        struct itimerspec value;
        count += !syscall(SYS_timer_gettime, id, &value) && value.it_interval.tv_nsec;
    }
    return count;
}

static void print_running_timers(int number)
{
    (void)number;
    printf("%d ", count_running_timers());
}

/* Before, during and after it. */
static void wait_for_signal(void)
{
    sigset_t blocked, earlier;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    sigprocmask(SIG_BLOCK, &blocked, &earlier);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = print_running_timers}, NULL);
    raise(SIGUSR1);
    print_running_timers(0);
    ppoll(NULL, 0, NULL, &earlier);
    print_running_timers(0);
}

/* Prints how many of the profiler's signals pile up and throws them away. */
static void block_past_libc(void)
{
    unsigned long reserved = 1UL << 31;
    int count = 0;
    compute(50);
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &reserved, NULL, sizeof reserved);
    compute(400);
    while (syscall(SYS_rt_sigtimedwait, &reserved, NULL, &(struct timespec){0}, sizeof reserved) >
           0)
        count++;
    syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &reserved, NULL, sizeof reserved);
    printf("%d\n", count);
    compute_afterwards();
}

static void print_itimer(void)
{
    struct itimerval value;
    getitimer(ITIMER_PROF, &value);
    printf("%ld ", (long)value.it_interval.tv_usec);
    fflush(stdout);
}

/* The new program has no library, and so would die of SIGPROF. */
static void exec_plainly(char *program)
{
    sigset_t blocked;
    print_itimer();
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGPROF);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    compute(50);
    execve(program, (char *[]){program, "after_exec", NULL}, (char *[]){NULL});
}

static void after_exec(void)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    print_itimer();
}

int main(int argc, char **argv)
{
    const char *name = argv[argc - 1];
    if (strcmp(name, "threads") == 0)
        busy_thread_among_idle_ones();
    else if (strcmp(name, "yield") == 0)
        yield_to_each_other();
    else if (strcmp(name, "wait") == 0)
        wait_for_signal();
    else if (strcmp(name, "blocked") == 0)
        block_past_libc();
    else if (strcmp(name, "exec") == 0)
        exec_plainly(argv[0]);
    else
        after_exec();
}
