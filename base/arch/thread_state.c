#include "base/arch/thread_state.h"

#include "base/arch/unwind.h"
#include "base/numbers.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

/* A call that failed with EINTR has done nothing, except for close. */
static bool wants_restart(long number, long result)
{
    return result == -EINTR && number >= 0 && number != SYS_close;
}

#if defined(__x86_64__)

enum {
    SYSCALL_BYTES = 2,
    MOVE_TO_EAX = 0xb8,
    /* The kernel's ERESTARTNOHAND: restart the call, unless a signal handler runs first. */
    RESTART_UNLESS_HANDLED = 514,
};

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

/* The result has overwritten the call's number, but libc loads it right before the call. */
static long number_from_code(uintptr_t return_pc)
{
    static const uint8_t syscall_code[SYSCALL_BYTES] = {0x0f, 0x05};
    struct __attribute__((packed)) {
        uint8_t operation;
        int32_t number;
        uint8_t call[SYSCALL_BYTES];
    } code;
    memcpy(&code, (const void *)(return_pc - sizeof code), sizeof code);
    bool matches = code.operation == MOVE_TO_EAX && !memcmp(code.call, syscall_code, SYSCALL_BYTES);
    return matches ? code.number : -1;
}

void arch_signalled_restart(ucontext_t *context, const struct blocked_call *call)
{
    greg_t *registers = context->uc_mcontext.gregs;
    /* The instruction leaves its return address in rcx. */
    if (registers[REG_RAX] != -EINTR || registers[REG_RCX] != registers[REG_RIP])
        return;
    uintptr_t pc = registers[REG_RIP];
    long number = call->return_pc == pc ? call->number : number_from_code(pc);
    /* Returning from a handler makes the kernel forget what restart_syscall would resume. */
    if (number == SYS_restart_syscall)
        number = number_from_code(pc);
    if (wants_restart(number, registers[REG_RAX])) {
        registers[REG_RAX] = number;
        registers[REG_RIP] -= SYSCALL_BYTES;
    }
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

bool arch_traced_restart(struct user_regs_struct *registers, const struct blocked_call *call)
{
    (void)call;
    if (!wants_restart((long)registers->orig_rax, (long)registers->rax))
        return false;
    registers->rax = -RESTART_UNLESS_HANDLED;
    return true;
}

#else

enum { SYSCALL_BYTES = 4, NUMBER_REGISTER = 8 };

/* The result has overwritten the first argument, so only a call that was seen can be restarted. */
static bool restart(unsigned long long *registers, unsigned long long *pc,
                    const struct blocked_call *call)
{
    if (call->return_pc != *pc ||
        !wants_restart((long)registers[NUMBER_REGISTER], (long)registers[0]))
        return false;
    registers[0] = call->first_argument;
    *pc -= SYSCALL_BYTES;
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

void arch_signalled_restart(ucontext_t *context, const struct blocked_call *call)
{
    restart(context->uc_mcontext.regs, &context->uc_mcontext.pc, call);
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

bool arch_traced_restart(struct user_regs_struct *registers, const struct blocked_call *call)
{
    return restart(registers->regs, &registers->pc, call);
}

#endif
