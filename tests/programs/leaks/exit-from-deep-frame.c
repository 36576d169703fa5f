// leaks: 0 bytes in 0 blocks
// The frames above the call of exit are live, and so are callee-saved registers, even if libc makes the call.
#include "case.h"

#include <err.h>

static volatile int stays;

HELPER void leave(void)
{
    if (!stays)
        errx(0, "leaving");
}

/* gcc keeps these in registers across the call. */
HELPER void hold_in_registers(void)
{
    void *a = malloc(1), *b = malloc(2), *c = malloc(3), *d = malloc(4), *e = malloc(5);
    __asm__ volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e));
    scrub();
    if (!stays && getenv("DIRECT_EXIT"))
        ((void (*volatile)(int))exit)(0);
    leave();
    __asm__ volatile("" : : "r"(a), "r"(b), "r"(c), "r"(d), "r"(e));
}

int main(void)
{
    void *volatile on_stack = malloc(100);
    hold_in_registers();
    free(on_stack);
    return 1;
}
