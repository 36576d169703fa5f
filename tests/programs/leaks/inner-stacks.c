// leaks: 0 bytes in 0 blocks
// Two threads sleep on arrays in their own stacks, one in a fiber and one in a signal handler; the frames below are still live.
#include "case.h"

#include <signal.h>
#include <ucontext.h>

static volatile int ready;
static ucontext_t scheduler, fiber;

static void fiber_main(void)
{
    ready++;
    sleep_for_ever();
}

static void on_signal(int number)
{
    fiber_main();
}

HELPER void fill(void *volatile *slot)
{
    *slot = malloc(100);
}

HELPER void hold_and_switch(int signal_number)
{
    void *volatile local;
    fill(&local);
    scrub();
    if (signal_number)
        raise(signal_number);
    else
        swapcontext(&scheduler, &fiber);
    free(local);
}

static void *run_fiber(void *unused)
{
    char stack[65536];
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&fiber, fiber_main, 0);
    hold_and_switch(0);
    return NULL;
}

static void *run_handler(void *unused)
{
    char stack[65536];
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    hold_and_switch(SIGUSR1);
    return NULL;
}

int main(void)
{
    start_thread(run_fiber, NULL);
    wait_until(&ready, 1);
    start_thread(run_handler, NULL);
    wait_until(&ready, 2);
    return 0;
}
