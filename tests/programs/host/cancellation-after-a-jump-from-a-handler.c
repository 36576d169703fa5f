/* A worker that blocks all but its alarm leaves that handler by longjmp, from a small signal
 * stack, and unblocks the alarm by hand. It can still be cancelled. */
#include "host.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>

static sigjmp_buf back;
static _Atomic int has_jumped;

static void jump(int number)
{
    siglongjmp(back, 1);
}

static void *worker(void *unused)
{
    static char stack[1 << 15];
    sigset_t signals;
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    sigfillset(&signals);
    sigdelset(&signals, SIGALRM);
    pthread_sigmask(SIG_SETMASK, &signals, NULL);
    if (!sigsetjmp(back, 0))
        raise(SIGALRM);
    sigemptyset(&signals);
    sigaddset(&signals, SIGALRM);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    has_jumped = 1;
    for (;;)
        pause();
    return unused;
}

int main(void)
{
    struct sigaction action = {.sa_handler = jump, .sa_flags = SA_ONSTACK};
    sigaction(SIGALRM, &action, NULL);
    sigaction(SIGSEGV, &action, NULL);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, worker, NULL) == 0);
    while (!has_jumped)
        usleep(1000);
    work_ms(20);
    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, NULL) == 0);
    return 0;
}
