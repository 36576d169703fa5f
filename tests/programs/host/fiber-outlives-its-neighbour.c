/* Assembly code switches to a fiber and says nothing in the unwind tables, so they point just past
 * the fiber's stack. The memory there is unmapped while the fiber works on. */
#include "host.h"

#include <string.h>
#include <sys/mman.h>

enum { STACK_BYTES = 128 * 1024 };

static char *stacks;

static void fiber_main(void)
{
    for (volatile int round = 0; round < 2; round++) {
        work_ms(40);
        burn_ms(40);
        CHECK(round || munmap(stacks + STACK_BYTES, STACK_BYTES) == 0);
    }
}

/* Its callers must not know which registers it seems to leave alone. */
__attribute__((noinline, noipa)) void call_on_stack(void (*function)(void), char *top)
{
#if defined(__x86_64__)
    __asm__ volatile("mov %%rsp, %%rbx; mov %1, %%rsp; call *%0; mov %%rbx, %%rsp"
                     : "+D"(function), "+S"(top)
                     :
                     : "rbx", "rax", "rcx", "rdx", "r8", "r9", "r10", "r11", "memory", "cc");
#else
    __asm__ volatile("mov x19, sp; mov sp, %1; blr %0; mov sp, x19"
                     :
                     : "r"(function), "r"(top)
                     : "x19", "x30", "memory", "cc");
#endif
}

int main(void)
{
    static const unsigned char fillings[] = {0, 0x55};
    for (size_t i = 0; i < sizeof fillings; i++) {
        stacks =
            mmap(NULL, 2 * STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(stacks != MAP_FAILED);
        memset(stacks + STACK_BYTES, fillings[i], STACK_BYTES);
        call_on_stack(fiber_main, stacks + STACK_BYTES);
    }
    return 0;
}
