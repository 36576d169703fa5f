/* SA_ONSTACK does nothing in a thread without a signal stack: such a handler may switch contexts,
 * and use all of the thread's stack. The flag works once there is one, and a handler gets the mask
 * of the wait that it ends. */
#define _GNU_SOURCE
#include "host.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>

enum { SWITCHES = 40, DEEP_BYTES = 1 << 20 };

static ucontext_t fibers[2];
static volatile int current, switches, deep_calls;
static sigset_t mask_in_handler;

static void handle(int number, void (*handler)(int), int flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK | flags};
    sigaddset(&action.sa_mask, SIGHUP);
    CHECK(sigaction(number, &action, NULL) == 0);
}

static void preempt(int number)
{
    volatile int mine = current + number;
    switches++;
    current ^= 1;
    CHECK(swapcontext(&fibers[current ^ 1], &fibers[current]) == 0 && mine == current + number);
}

static void run_fiber(void)
{
    while (current || switches < SWITCHES) {
        burn_ms(1);
        raise(SIGUSR1);
    }
}

static void switch_in_handlers(void)
{
    static char stack[1 << 17];
    CHECK(getcontext(&fibers[1]) == 0);
    fibers[1].uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&fibers[1], run_fiber, 0);
    handle(SIGUSR1, preempt, 0);
    run_fiber();
}

static void go_deep(int number)
{
    volatile char bytes[DEEP_BYTES];
    for (size_t i = sizeof bytes; i--;)
        bytes[i] = (char)number;
    deep_calls++;
}

static void go_deep_once(int number)
{
    handle(number, go_deep, SA_RESETHAND);
    raise(number);
    struct sigaction left;
    CHECK(sigaction(number, NULL, &left) == 0 && left.sa_handler == SIG_DFL);
    CHECK(!(left.sa_flags & SA_SIGINFO) && !sigismember(&left.sa_mask, SIGINT));
}

static void note_mask(int number)
{
    (void)number;
    sigprocmask(SIG_BLOCK, NULL, &mask_in_handler);
}

static void check_mask_in_wait(int (*wait)(const sigset_t *))
{
    sigset_t outside, inside;
    sigemptyset(&outside);
    sigaddset(&outside, SIGUSR2);
    sigaddset(&outside, SIGINT);
    sigemptyset(&inside);
    sigaddset(&inside, SIGQUIT);
    signal(SIGUSR2, note_mask);
    handle(SIGUSR2, note_mask, 0);
    sigprocmask(SIG_SETMASK, &outside, NULL);
    raise(SIGUSR2);
    CHECK(wait(&inside) == -1);
    CHECK(sigismember(&mask_in_handler, SIGQUIT) && !sigismember(&mask_in_handler, SIGINT));
    CHECK(sigismember(&mask_in_handler, SIGUSR2) && sigismember(&mask_in_handler, SIGHUP));
}

static int wait_in_ppoll(const sigset_t *mask)
{
    return ppoll(NULL, 0, NULL, mask);
}

/* hprof makes a long wait in parts while there is memory to give back. */
static int wait_with_free_memory(const sigset_t *mask)
{
    enum { BLOCKS = 160, BLOCK_BYTES = 100000 };
    static void *volatile blocks[BLOCKS];
    for (size_t i = 0; i < BLOCKS; i++)
        blocks[i] = memset(malloc(BLOCK_BYTES), 1, BLOCK_BYTES);
    for (size_t i = 0; i < BLOCKS; i++)
        free(blocks[i]);
    return sigsuspend(mask);
}

static void check_stack(int number)
{
    stack_t stack;
    CHECK(number && sigaltstack(NULL, &stack) == 0 && stack.ss_flags & SS_ONSTACK);
}

static void get_a_signal_stack(void)
{
    static char stack[1 << 17];
    struct sigaction seen;
    CHECK(sigaction(SIGUSR1, NULL, &seen) == 0 && seen.sa_flags & SA_ONSTACK);
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    raise(SIGUSR1);
    CHECK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
}

static void *do_nothing(void *unused)
{
    return unused;
}

/* No fork handler runs for this child. */
static void get_one_in_a_bare_fork(void)
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, do_nothing, NULL) && !pthread_join(thread, NULL));
    int status, child = _Fork();
    if (!child) {
        get_a_signal_stack();
        _exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

int main(void)
{
    switch_in_handlers();
    go_deep_once(SIGTERM);
    go_deep_once(SIGUSR2);
    CHECK(deep_calls == 2);
    handle(SIGUSR1, check_stack, 0);
    get_one_in_a_bare_fork();
    get_a_signal_stack();
    check_mask_in_wait(sigsuspend);
    check_mask_in_wait(wait_in_ppoll);
    check_mask_in_wait(wait_with_free_memory);
    work_ms(10);
    return 0;
}
