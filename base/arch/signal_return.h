/* What a handler that is installed without glibc returns to. */
#pragma once

#include <stdint.h>

/* The kernel's struct sigaction, which is not glibc's. */
struct kernel_sigaction {
    void *handler;
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

/* Fills in the restorer and its flag, where the kernel has none of its own. */
void arch_set_signal_return(struct kernel_sigaction *action);
