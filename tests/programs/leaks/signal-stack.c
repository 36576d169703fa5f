// leaks: 65536 bytes in 1 blocks from leak_replaced_stack
// Only the kernel points at the installed signal stacks of main and of a thread; a replaced one is lost.
#include "case.h"

#include <signal.h>

static volatile int ready;

static inline __attribute__((always_inline)) void install(size_t bytes)
{
    stack_t stack = {.ss_sp = malloc(bytes), .ss_size = bytes};
    REQUIRE(sigaltstack(&stack, NULL) == 0);
}

NOINLINE void leak_replaced_stack(void)
{
    install(65536);
}

HELPER void keep_stack(void)
{
    install(70000);
}

static void *worker(void *unused)
{
    keep_stack();
    scrub();
    ready = 1;
    sleep_for_ever();
}

int main(void)
{
    leak_replaced_stack();
    keep_stack();
    start_thread(worker, NULL);
    wait_until(&ready, 1);
    scrub();
    return 0;
}
