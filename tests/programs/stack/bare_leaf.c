/* Spends its time in one instruction of a function without unwind information: first through a
 * pointer, which leaves no way to guess the caller, then ten times as long by a direct call. */
#include <string.h>

void clear(char *bytes, size_t count);
#if defined(__x86_64__)
#define CLEAR "mov %rsi, %rcx; xor %eax, %eax; rep stosb; ret\n"
#else
#define CLEAR "1: stp xzr, xzr, [x0], 16; subs x1, x1, 16; b.ne 1b; ret\n"
#endif
__asm__(".pushsection .text\n.type clear, %function\nclear:\n" CLEAR ".popsection");

static char bytes[1 << 24];
static void (*volatile pointer)(char *, size_t) = clear;

__attribute__((noinline)) void call_through_pointer(void)
{
    for (volatile int i = 0; i < 100; i++)
        pointer(bytes, sizeof bytes);
}

__attribute__((noinline)) void call_directly(void)
{
    for (volatile int i = 0; i < 1000; i++)
        clear(bytes, sizeof bytes);
}

int main(void)
{
    memset(bytes, 1, sizeof bytes); /* so that page faults do not swell the first part */
    call_through_pointer();
    call_directly();
    return 0;
}
