/* Runs the workload that its argument names. Prints "FUNCTION NANOSECONDS" for the CPU time that
 * each function took by its thread's own clock, and the same for the whole "process". */
#define _GNU_SOURCE
#include "past_wrappers.h"
#include "sandbox.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <threads.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define MS INT64_C(1000000)
#define KEEP __attribute__((noinline))

static _Atomic(int64_t) first_ns, second_ns;
static int64_t process_start_ns;

static int64_t now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

/* Reads the clock rarely: each reading lets a busy scheduler switch threads between two ticks. */
static inline __attribute__((always_inline)) int64_t spin(int64_t ns)
{
    int64_t start = now_ns(CLOCK_THREAD_CPUTIME_ID), spent = 0;
    while (spent < ns) {
        for (int64_t end = now_ns(CLOCK_MONOTONIC) + ns - spent; now_ns(CLOCK_MONOTONIC) < end;) {
            for (volatile int i = 0; i < 2000; i++) {
            }
        }
        spent = now_ns(CLOCK_THREAD_CPUTIME_ID) - start;
    }
    return spent;
}

KEEP void first(int64_t ns)
{
    first_ns += spin(ns);
}

KEEP void second(int64_t ns)
{
    second_ns += spin(ns);
}

/* Counts as the second function. */
KEEP void second_in_kernel(int64_t ns)
{
    static char buffer[1 << 20];
    int zeros = open("/dev/zero", O_RDONLY);
    int64_t start = now_ns(CLOCK_THREAD_CPUTIME_ID);
    while (now_ns(CLOCK_THREAD_CPUTIME_ID) - start < ns) {
        for (int i = 0; i < 50; i++) {
            if (read(zeros, buffer, sizeof buffer) < 0)
                abort();
        }
    }
    second_ns += now_ns(CLOCK_THREAD_CPUTIME_ID) - start;
    close(zeros);
}

KEEP void *first_thread(void *ns)
{
    pthread_setname_np(pthread_self(), "one");
    first((intptr_t)ns);
    return NULL;
}

KEEP void *second_thread(void *ns)
{
    pthread_setname_np(pthread_self(), "two");
    second((intptr_t)ns);
    return NULL;
}

static pthread_t start(void *(*routine)(void *), int64_t ns)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, routine, (void *)ns))
        abort();
    return thread;
}

static void join(pthread_t thread)
{
    pthread_join(thread, NULL);
}

static void one_thread(void)
{
    first(450 * MS);
    second(150 * MS);
}

static void long_threads(void)
{
    pthread_t one = start(first_thread, 450 * MS), two = start(second_thread, 150 * MS);
    join(one);
    join(two);
}

static void short_threads(void)
{
    pthread_t one = start(first_thread, 300 * MS);
    for (int i = 0; i < 300; i++)
        join(start(second_thread, MS));
    join(one);
}

/* clang-format off */
#define TEN(X, high) X(high##0) X(high##1) X(high##2) X(high##3) X(high##4) \
                     X(high##5) X(high##6) X(high##7) X(high##8) X(high##9)
#define NINETY(X) TEN(X, 1) TEN(X, 2) TEN(X, 3) TEN(X, 4) TEN(X, 5) \
                  TEN(X, 6) TEN(X, 7) TEN(X, 8) TEN(X, 9)
#define DEFINE_ROUTINE(number) \
    static void *routine_##number(void *base) { return (char *)base + (number); }
#define NAME_ROUTINE(number) routine_##number,
NINETY(DEFINE_ROUTINE)
static void *(*const routines[])(void *) = {NINETY(NAME_ROUTINE)};
/* clang-format on */

static void after_many_routines(void)
{
    pthread_attr_t too_big;
    pthread_attr_init(&too_big);
    pthread_attr_setstacksize(&too_big, SIZE_MAX / 4);
    for (size_t i = 0; i < sizeof routines / sizeof *routines; i++) {
        pthread_t thread;
        void *result = NULL;
        pthread_join(start(routines[i], 1000), &result);
        if ((size_t)result != 1010 + i || !pthread_create(&thread, &too_big, routines[i], NULL))
            abort();
    }
    long_threads();
}

static void *either_thread(void *is_first)
{
    if (is_first)
        first(MS);
    else
        second(MS);
    return NULL;
}

static void short_threads_of_one_routine(void)
{
    for (int i = 0; i < 600; i++)
        join(start(either_thread, i % 3));
}

static void masked_threads(void)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    long_threads();
}

static void masked_later(void)
{
    sigset_t all;
    sigfillset(&all);
    first(300 * MS);
    sigprocmask(SIG_BLOCK, &all, NULL);
    second(300 * MS);
}

static void masked_past_libc(void)
{
    uint64_t all = UINT64_MAX;
    first(200 * MS);
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, sizeof all);
    second(400 * MS);
}

/* Queues more perf signals than the limit allows. */
static void masked_past_libc_for_a_while(void)
{
    uint64_t all = UINT64_MAX, old;
    setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){100, 100});
    first(20 * MS);
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, &old, sizeof all);
    second(200 * MS);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &old, NULL, sizeof all);
}

static void system_time(void)
{
    for (int i = 0; i < 2; i++) {
        first(150 * MS);
        second_in_kernel(150 * MS);
    }
}

static void ignore(int number)
{
    (void)number;
}

static void own_itimer(void)
{
    first(300 * MS);
    signal(SIGPROF, ignore);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 30000}, {0, 30000}}, NULL);
    second(300 * MS);
}

static int c11_thread(void *ns)
{
    second((intptr_t)ns);
    return 7;
}

static void c11_threads(void)
{
    thrd_t thread;
    int result = 0;
    first(300 * MS);
    thrd_create(&thread, c11_thread, (void *)(300 * MS));
    thrd_join(thread, &result);
    if (result != 7)
        abort();
}

static void *wait_for_good(void *unused)
{
    pause();
    return unused;
}

static void after_cancellation(void)
{
    pthread_t victim = start(wait_for_good, 0);
    first(300 * MS);
    pthread_cancel(victim);
    join(victim);
    second(300 * MS);
}

static void on_timer(union sigval done)
{
    second(300 * MS);
    *(atomic_int *)done.sival_ptr = 1;
}

static void timer_thread(void)
{
    atomic_int done = 0;
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_timer};
    event.sigev_value.sival_ptr = &done;
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
    while (!done) {
        if (usleep(50000) != 0)
            abort();
    }
}

static void thread_past_the_guards(void)
{
    pthread_t thread;
    libc_pthread_create(&thread, NULL, second_thread, (void *)(600 * MS));
    first(200 * MS);
    join(thread);
}

static void closed_descriptors(void)
{
    first(300 * MS);
    closefrom(3);
    second(300 * MS);
}

/* Only the child reports. */
static void forked(void)
{
    first(200 * MS);
    if (fork() != 0) {
        wait(NULL);
        exit(0);
    }
    first_ns = process_start_ns = 0;
    join(start(second_thread, 300 * MS));
}

static void after_failed_exec(void)
{
    first(300 * MS);
    execl("/no/such/program", "none", NULL);
    second(300 * MS);
}

static sigjmp_buf landing;

static void jump(int number)
{
    siglongjmp(landing, number);
}

static void end_thread(int number)
{
    pthread_exit(NULL);
}

/* The signal comes out of the system call itself, and its handler does not return. */
static void *exec_into_trap(void *unused)
{
    if (sandbox_call(SYS_execve, SECCOMP_RET_TRAP) != 0)
        abort();
    if (!sigsetjmp(landing, 1))
        execl("/dev/null", "null", NULL);
    return unused;
}

static void after_jump_out_of_exec(void)
{
    first(300 * MS);
    signal(SIGSYS, jump);
    exec_into_trap(NULL);
    second(300 * MS);
}

static ucontext_t earlier_context;

static void go_back(int number)
{
    setcontext(&earlier_context);
}

static void after_setcontext_out_of_exec(void)
{
    static volatile int passes;
    first(300 * MS);
    sigaction(SIGSYS, &(struct sigaction){.sa_handler = go_back}, NULL);
    getcontext(&earlier_context);
    if (!passes++)
        exec_into_trap(NULL);
    second(300 * MS);
}

static void after_thread_exit_in_exec(void)
{
    first(300 * MS);
    sigaction(SIGSYS, &(struct sigaction){.sa_handler = end_thread}, NULL);
    join(start(exec_into_trap, 0));
    second(300 * MS);
}

static void no_more_timers(void)
{
    first(200 * MS);
    join(start(first_thread, 0));
    setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0, 0});
    join(start(second_thread, 400 * MS));
}

/* These two count wall time. */
KEEP void sleeper(void)
{
    int64_t begin = now_ns(CLOCK_MONOTONIC);
    if (usleep(200000) != 0 || poll(NULL, 0, 200) != 0)
        abort();
    second_ns += now_ns(CLOCK_MONOTONIC) - begin;
}

static void wall_clock(void)
{
    int64_t begin = now_ns(CLOCK_MONOTONIC);
    first(200 * MS);
    first_ns = now_ns(CLOCK_MONOTONIC) - begin;
    sleeper();
}

static void rename_by(int way, const char *name)
{
    if (way == 0) {
        pthread_setname_np(pthread_self(), name);
    } else if (way == 1) {
        prctl(PR_SET_NAME, name);
    } else {
        int file = open("/proc/thread-self/comm", O_WRONLY);
        if (write(file, name, strlen(name)) < 0)
            abort();
        close(file);
    }
}

static void renamed_often(void)
{
    for (int i = 0; i < 9; i++) {
        rename_by(i % 3, "one");
        first(25 * MS);
        rename_by(i % 3, "two");
        second(25 * MS);
    }
}

static void nothing(void)
{
}

/* clang-format off */
#define ENTRY(function) {#function, function}
static const struct {
    const char *name;
    void (*run)(void);
} workloads[] = {
    ENTRY(one_thread), ENTRY(long_threads), ENTRY(short_threads),
    ENTRY(short_threads_of_one_routine), ENTRY(masked_threads), ENTRY(masked_later),
    ENTRY(masked_past_libc), ENTRY(masked_past_libc_for_a_while), ENTRY(system_time),
    ENTRY(own_itimer), ENTRY(c11_threads), ENTRY(after_cancellation), ENTRY(timer_thread),
    ENTRY(closed_descriptors), ENTRY(forked), ENTRY(after_failed_exec), ENTRY(no_more_timers),
    ENTRY(thread_past_the_guards), ENTRY(wall_clock), ENTRY(after_many_routines),
    ENTRY(renamed_often), ENTRY(after_jump_out_of_exec), ENTRY(after_thread_exit_in_exec),
    ENTRY(after_setcontext_out_of_exec), ENTRY(nothing),
};
/* clang-format on */

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 2 && i < sizeof workloads / sizeof *workloads; i++) {
        if (strcmp(argv[1], workloads[i].name) != 0)
            continue;
        process_start_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
        workloads[i].run();
        printf("first %ld\nsecond %ld\nprocess %ld\n", (long)first_ns, (long)second_ns,
               (long)(now_ns(CLOCK_PROCESS_CPUTIME_ID) - process_start_ns));
        return 0;
    }
    return 2;
}
