/* Puts another thread pointer in libc's place, as emulators do. */
#pragma once

#include <stdbool.h>
#include <sys/auxv.h>

static inline bool can_swap_thread_pointer(void)
{
#if defined(__x86_64__)
    enum { HAS_FSGSBASE = 2 };
    return getauxval(AT_HWCAP2) & HAS_FSGSBASE;
#else
    return true;
#endif
}

static inline void *swap_thread_pointer(void *pointer)
{
    void *old;
#if defined(__x86_64__)
    __asm__ volatile("rdfsbase %0\n wrfsbase %1" : "=&r"(old) : "r"(pointer) : "memory");
#else
    __asm__ volatile("mrs %0, tpidr_el0\n msr tpidr_el0, %1"
                     : "=&r"(old)
                     : "r"(pointer)
                     : "memory");
#endif
    return old;
}
