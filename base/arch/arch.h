/* The CPU seam: the files of this folder hold all that differs between x86-64 and aarch64. */
#pragma once

#include <stdint.h>

#define CACHE_LINE_BYTES 64

/* From this Linux 5.x on, CPU timers fire only as a thread returns to user mode. */
#if defined(__x86_64__)
enum { ARCH_FIRST_LINUX_5_WITH_DEFERRED_TIMERS = 9 };
#else
enum { ARCH_FIRST_LINUX_5_WITH_DEFERRED_TIMERS = 16 };
#endif

/* The kernel's names: for this CPU in a seccomp filter, from <linux/audit.h>, and for its clock. */
#if defined(__x86_64__)
#define ARCH_AUDIT_NUMBER AUDIT_ARCH_X86_64
#define ARCH_VDSO_CLOCK_NAME "__vdso_clock_gettime"
#else
#define ARCH_AUDIT_NUMBER AUDIT_ARCH_AARCH64
#define ARCH_VDSO_CLOCK_NAME "__kernel_clock_gettime"
#endif

/* Where a caller stood when it made a call: enough to unwind from there. */
struct call_site {
    uintptr_t pc; /* the return address */
    uintptr_t sp; /* the stack pointer once the call has returned */
    uintptr_t fp; /* the frame pointer register, whatever it holds */
};

/* The call site of the enclosing function, which must not be inlined. */
#define CALL_SITE()                                                   \
    ((struct call_site){.pc = (uintptr_t)__builtin_return_address(0), \
                        .sp = (uintptr_t)__builtin_dwarf_cfa(),       \
                        .fp = *(uintptr_t *)__builtin_frame_address(0)})

/* A system call that sets no errno and is no cancellation point. Returns -errno on failure. */
static inline long arch_syscall(long number, long a, long b, long c, long d, long e, long f)
{
#if defined(__x86_64__)
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#else
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
#endif
}

static inline void arch_prefetch_for_write(const void *address)
{
#if defined(__x86_64__)
    /* Compilers emit it only for newer CPUs, but older ones take it as a no-op. */
    __asm__("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch(address, 1);
#endif
}

/* One turn of a spin-wait. */
static inline void arch_pause(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    __asm__ volatile("isb");
#endif
}
