// leaks: 0 bytes in 0 blocks
// A fiber whose stack is an array in main's frame calls exit; the frames below that array are still live.
#include "case.h"

#include <ucontext.h>

static ucontext_t scheduler, fiber;

static void fiber_main(void)
{
    exit(0);
}

HELPER void fill(void *volatile *slot)
{
    *slot = malloc(100);
}

HELPER void schedule(void)
{
    void *volatile local;
    fill(&local);
    scrub();
    swapcontext(&scheduler, &fiber);
    free(local);
}

int main(void)
{
    char stack[65536];
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&fiber, fiber_main, 0);
    schedule();
    return 1;
}
