/* A Go library adds SA_ONSTACK to a collector's handler. With no signal stack of the program's,
 * that must stay on the thread's stack, above the saved registers. Go's own handler must run on the
 * signal stack that it finds past libc. */
#include "host.h"

#include <pthread.h>
#include <signal.h>
#include <stdint.h>

enum { NEAR_BYTES = 1 << 16, SIGNALS = 50 };
static _Thread_local uintptr_t top;
static _Thread_local volatile int handled;

static void handler(int number, siginfo_t *info, void *context)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    CHECK(top - here < NEAR_BYTES && (uintptr_t)context - here < top - here);
    burn_ms(1);
    CHECK(info->si_signo == number);
    handled++;
}

/* Its floating-point registers must come back from the frame. */
static void *take_signals(void *unused)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGALRM);
    top = (uintptr_t)__builtin_frame_address(0) + NEAR_BYTES / 2;
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    double sum = 0;
    long count = 0;
    for (; handled < SIGNALS; count++)
        sum += 1;
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    CHECK(sum == (double)count);
    return unused;
}

/* The kernel puts the second frame on top of the first, before that one's handler has begun. */
static void take_two_at_once(const struct sigaction *flagged)
{
    sigset_t both, old;
    sigemptyset(&both);
    sigaddset(&both, SIGUSR1);
    sigaddset(&both, SIGALRM);
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO}, NULL);
    sigaction(SIGUSR1, flagged, NULL);
    top = (uintptr_t)__builtin_frame_address(0);
    sigprocmask(SIG_BLOCK, &both, &old);
    raise(SIGUSR1);
    raise(SIGALRM);
    sigprocmask(SIG_SETMASK, &old, NULL);
    CHECK(handled == 2);
}

static void gos_handler(int number, siginfo_t *info, void *context)
{
    const stack_t *stack = &((ucontext_t *)context)->uc_stack;
    CHECK(info->si_signo == number);
    CHECK(!stack->ss_size || (uintptr_t)&stack - (uintptr_t)stack->ss_sp < stack->ss_size);
}

static void start_like_go(void)
{
    struct sigaction action = {.sa_sigaction = gos_handler,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigfillset(&action.sa_mask);
    CHECK(sigaction(SIGURG, &action, NULL) == 0 && raise(SIGURG) == 0);
}

int main(void)
{
    start_like_go();
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO};
    sigaction(SIGALRM, &action, NULL);
    for (int round = 0; round < 2; round++) {
        CHECK(sigaction(SIGALRM, NULL, &action) == 0 && action.sa_sigaction == handler);
        action.sa_flags |= SA_ONSTACK;
        CHECK(sigaction(SIGALRM, &action, NULL) == 0);
    }
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = SIG_IGN}, &action);
    CHECK(!sigismember(&action.sa_mask, SIGINT) && sigaction(SIGALRM, &action, NULL) == 0);
    take_two_at_once(&action);
    sigaddset(&action.sa_mask, SIGALRM);
    sigprocmask(SIG_BLOCK, &action.sa_mask, NULL);
    timer_t timer;
    CHECK(timer_create(CLOCK_MONOTONIC, NULL, &timer) == 0);
    timer_settime(timer, 0, &(struct itimerspec){{0, 5000000}, {0, 5000000}}, NULL);
    take_signals(NULL);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, take_signals, NULL) == 0 && !pthread_join(thread, NULL));
    CHECK((void *)signal(SIGALRM, SIG_IGN) == (void *)handler);
    work_ms(10);
    return 0;
}
