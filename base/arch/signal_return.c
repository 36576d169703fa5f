#include "base/arch/signal_return.h"

#if defined(__x86_64__)

enum { KERNEL_SA_RESTORER = 0x04000000 };

/* Unwinders know a signal frame by these very bytes, if no unwind rule covers the byte before. */
__asm__(".pushsection .text\n"
        "    nop\n"
        ".hidden arch_signal_return\n"
        ".globl arch_signal_return\n"
        "arch_signal_return:\n"
        "    movq $15, %rax\n" /* rt_sigreturn */
        "    syscall\n"
        ".popsection\n");
__attribute__((visibility("hidden"))) void arch_signal_return(void);

void arch_set_signal_return(struct kernel_sigaction *action)
{
    action->flags |= KERNEL_SA_RESTORER;
    action->restorer = arch_signal_return;
}

#else

void arch_set_signal_return(struct kernel_sigaction *action)
{
    (void)action;
}

#endif
