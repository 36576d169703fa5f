/* Its signal stack was a local variable, where other frames now lie. It expects no signal. */
#include "host.h"

#include <signal.h>

enum { STACK_BYTES = 1 << 16 };

static __attribute__((noinline)) void install_stack(void)
{
    char stack[STACK_BYTES];
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
}

static __attribute__((noinline)) void work_over_it(void)
{
    volatile char variables[STACK_BYTES] = {0};
    work_ms(60);
    for (size_t i = 0; i < sizeof variables; i++)
        CHECK(!variables[i]);
}

int main(void)
{
    install_stack();
    work_over_it();
    return 0;
}
