/* Fibers on small stacks, with every bit of their signal mask set, move between threads while the
 * process changes its group, which signals every thread. */
#include "host.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>

static ucontext_t fiber, scheduler;

static void run_fiber(void)
{
    for (;;) {
        work_ms(3);
        swapcontext(&fiber, &scheduler);
    }
}

static void *resume(void *unused)
{
    sigset_t pending;
    swapcontext(&scheduler, &fiber);
    sigpending(&pending);
    for (int number = 1; number < NSIG; number++)
        CHECK(sigismember(&pending, number) != 1);
    return unused;
}

int main(void)
{
    enum { STACK_BYTES = 8192 };
    work_ms(1);
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = malloc(STACK_BYTES), .ss_size = STACK_BYTES};
    memset(&fiber.uc_sigmask, -1, sizeof fiber.uc_sigmask);
    makecontext(&fiber, run_fiber, 0);
    for (int i = 0; i < 30; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, resume, NULL) == 0);
        CHECK(setgid(getgid()) == 0);
        pthread_join(thread, NULL);
    }
    return 0;
}
