#include "base/arch/thread_state.h"

#include "base/arch/unwind.h"
#include "base/numbers.h"

#include <signal.h>
#include <string.h>

#if defined(__x86_64__)

#include <asm/hwcap2.h>
#include <sys/auxv.h>
#include <sys/platform/x86.h>

/* The kernel must allow them. valgrind passes the kernel's word on, but lacks the instructions.
 * A system call could stand in for them, but a filter might kill for that. */
static bool has_base_instructions(void)
{
    return getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE && CPU_FEATURE_PRESENT(FSGSBASE);
}

uintptr_t arch_read_thread_pointer(void)
{
    uintptr_t pointer;
    if (has_base_instructions())
        __asm__ volatile("rdfsbase %0" : "=r"(pointer));
    else
        __asm__ volatile("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

bool arch_write_thread_pointer(uintptr_t pointer)
{
    if (!has_base_instructions())
        return false;
    __asm__ volatile("wrfsbase %0" : : "r"(pointer) : "memory");
    return true;
}

enum { STACK_ALIGNMENT_BYTES = 16 };

struct register_bytes arch_signalled_integers(const ucontext_t *context)
{
    return (struct register_bytes){context->uc_mcontext.gregs, REG_RIP * sizeof(greg_t)};
}

struct register_bytes arch_signalled_vectors(const ucontext_t *context)
{
    const char *saved = (const char *)context->uc_mcontext.fpregs;
    if (!saved)
        return (struct register_bytes){context, 0};
    const size_t legacy_bytes = sizeof *context->uc_mcontext.fpregs;
    struct _fpx_sw_bytes extent;
    memcpy(&extent, saved + legacy_bytes - sizeof extent, sizeof extent);
    size_t bytes = extent.magic1 == FP_XSTATE_MAGIC1 ? extent.xstate_size : legacy_bytes;
    return (struct register_bytes){saved, size_min(bytes, ARCH_VECTOR_BYTES)};
}

uintptr_t arch_traced_register(const struct user_regs_struct *registers, int dwarf_number)
{
    const uintptr_t values[ARCH_REGISTER_COUNT] = {
        registers->rax, registers->rdx, registers->rcx, registers->rbx, registers->rsi,
        registers->rdi, registers->rbp, registers->rsp, registers->r8,  registers->r9,
        registers->r10, registers->r11, registers->r12, registers->r13, registers->r14,
        registers->r15, registers->rip,
    };
    return values[dwarf_number];
}

uintptr_t arch_traced_thread_pointer(const struct user_regs_struct *registers)
{
    return registers->fs_base;
}

void arch_signalled_jump(ucontext_t *context, void (*function)(void))
{
    greg_t *registers = context->uc_mcontext.gregs;
    uintptr_t sp = align_down(registers[REG_RSP] - ARCH_RED_ZONE_BYTES, STACK_ALIGNMENT_BYTES);
    registers[REG_RSP] = (greg_t)(sp - ARCH_CALL_PUSHES_BYTES);
    registers[REG_RIP] = (greg_t)function;
}

#else

uintptr_t arch_read_thread_pointer(void)
{
    uintptr_t pointer;
    __asm__ volatile("mrs %0, tpidr_el0" : "=r"(pointer));
    return pointer;
}

bool arch_write_thread_pointer(uintptr_t pointer)
{
    __asm__ volatile("msr tpidr_el0, %0" : : "r"(pointer) : "memory");
    return true;
}

struct register_bytes arch_signalled_integers(const ucontext_t *context)
{
    return (struct register_bytes){context->uc_mcontext.regs, sizeof context->uc_mcontext.regs};
}

struct register_bytes arch_signalled_vectors(const ucontext_t *context)
{
    /* The kernel puts this record first. */
    const struct fpsimd_context *saved = (const void *)context->uc_mcontext.__reserved;
    return (struct register_bytes){saved->vregs, sizeof saved->vregs};
}

uintptr_t arch_traced_register(const struct user_regs_struct *registers, int dwarf_number)
{
    if (dwarf_number == ARCH_SP)
        return registers->sp;
    return dwarf_number == ARCH_PC ? registers->pc : registers->regs[dwarf_number];
}

uintptr_t arch_traced_thread_pointer(const struct user_regs_struct *registers)
{
    (void)registers;
    return 0;
}

void arch_signalled_jump(ucontext_t *context, void (*function)(void))
{
    context->uc_mcontext.pc = (uintptr_t)function;
}

#endif
