/* Allocates in a function that was entered as Boost.Context enters a fiber's: by a jump, on a new
 * stack, with a return address that follows no call and has no unwind table. */
#include <stdlib.h>

static _Alignas(16) char stack[1 << 18];
static void *volatile block;

static void in_fiber(void)
{
    block = malloc(1000);
    exit(0);
}

void enter(char *top, void (*function)(void));

#ifdef __x86_64__
__asm__(".text; enter: mov %rdi, %rsp; mov %rsi, %rbx; lea 1f(%rip), %rbp; push %rbp; jmp *%rbx;"
        "1: xor %rdi, %rdi; hlt");
#else
__asm__(".text; enter: mov sp, x0; mov x29, 0; adr x30, 1f; br x1; ret; 1: brk 0");
#endif

int main(void)
{
    enter(stack + sizeof stack, in_fiber);
}
