/* The registers of a stopped thread, and the thread pointer. Safe anywhere. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/user.h>
#include <ucontext.h>

#if defined(__x86_64__)
enum {
    ARCH_RED_ZONE_BYTES = 128, /* what a leaf function may use below the stack pointer */
    ARCH_VECTOR_REGSET = NT_X86_XSTATE,
    ARCH_VECTOR_BYTES = 2688, /* up to the last AVX-512 register */
    ARCH_THREAD_POINTER_REGSET = 0,
    ARCH_DESCRIPTOR_PRECEDES_THREAD_POINTER = false, /* glibc's struct pthread */
    ARCH_DTV_OFFSET = 8,                             /* from the thread pointer */
};
#else
enum {
    ARCH_RED_ZONE_BYTES = 0,
    ARCH_VECTOR_REGSET = NT_PRFPREG,
    ARCH_VECTOR_BYTES = sizeof(struct user_fpsimd_struct),
    ARCH_THREAD_POINTER_REGSET = NT_ARM_TLS,
    ARCH_DESCRIPTOR_PRECEDES_THREAD_POINTER = true,
    ARCH_DTV_OFFSET = 0,
};
#endif

struct register_bytes {
    const void *start;
    size_t bytes;
};

/* The calling thread's. On x86-64, __builtin_thread_pointer reads memory there instead. */
uintptr_t arch_read_thread_pointer(void);
/* False if the CPU or the kernel does not let a program do that by itself. */
bool arch_write_thread_pointer(uintptr_t pointer);

/* For a thread in a signal handler. */
struct register_bytes arch_signalled_integers(const ucontext_t *context);
struct register_bytes arch_signalled_vectors(const ucontext_t *context);
/* Makes the handler return into the function, which must not return. */
void arch_signalled_jump(ucontext_t *context, void (*function)(void));

/* For a thread under ptrace. The thread pointer is 0 where it has a register set of its own. */
uintptr_t arch_traced_register(const struct user_regs_struct *registers, int dwarf_number);
uintptr_t arch_traced_thread_pointer(const struct user_regs_struct *registers);
