/* A sleep ends with EINTR although its handler is gone by the time that it returns. The handler's
 * mask, or the small signal stack, holds samples back until just then. */
#define _GNU_SOURCE
#include "host.h"

#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

enum {
    ROUNDS = 5,
    STACK_BYTES = 32 << 10,
    HANDLER_MS = 30,
    ALARM_NS = 100000000,
    SLEEP_SECONDS = 5
};

static void work(int number)
{
    (void)number;
    burn_ms(HANDLER_MS);
}

#if defined(__x86_64__)
static gregset_t sleeper;

static void run_fiber(void)
{
    raise(SIGUSR1);
}

/* A scheduler that switches fibers by editing its context: away from the sleep, and back. */
static void switch_fiber(int number, siginfo_t *info, void *context)
{
    static _Alignas(16) char stack[4 * STACK_BYTES];
    (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (number == SIGUSR1) {
        work(number);
        memcpy(registers, sleeper, sizeof sleeper);
        return;
    }
    memcpy(sleeper, registers, sizeof sleeper);
    registers[REG_RIP] = (greg_t)run_fiber;
    registers[REG_RSP] = (greg_t)(stack + sizeof stack - sizeof(void *));
}
#endif

static bool ends_a_sleep(int number, const struct sigaction *action)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number};
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    /* On a busy machine, an alarm may come before its sleep. */
    for (int round = 0; round < ROUNDS; round++) {
        CHECK(sigaction(number, action, NULL) == 0);
        CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = ALARM_NS}, NULL) ==
              0);
        if (sleep(SLEEP_SECONDS) > 0)
            return true;
    }
    return false;
}

int main(void)
{
    struct sigaction masking = {.sa_handler = work, .sa_flags = SA_RESETHAND};
    memset(&masking.sa_mask, ~0, sizeof masking.sa_mask);
    CHECK(ends_a_sleep(SIGALRM, &masking));
#if defined(__x86_64__)
    masking.sa_sigaction = switch_fiber;
    masking.sa_flags = SA_SIGINFO;
    CHECK(sigaction(SIGUSR1, &masking, NULL) == 0 && ends_a_sleep(SIGALRM, &masking));
#endif

    static char stack[STACK_BYTES];
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    struct sigaction on_stack = {.sa_handler = work, .sa_flags = SA_ONSTACK | SA_RESETHAND};
    CHECK(ends_a_sleep(SIGABRT, &on_stack));
    CHECK(ends_a_sleep(SIGALRM, &on_stack));
    return 0;
}
