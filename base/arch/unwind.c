#include "base/arch/unwind.h"

#include <signal.h>
#include <string.h>

#if defined(__x86_64__)

uintptr_t arch_context_register(const ucontext_t *context, int number)
{
    static const uint8_t slots[ARCH_REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
    };
    return (uintptr_t)context->uc_mcontext.gregs[slots[number]];
}

/* mov $SYS_rt_sigreturn, %rax; syscall */
static const uint8_t signal_return[ARCH_CODE_WINDOW_BYTES] = {0x48, 0xc7, 0xc0, 0x0f,
                                                              0x00, 0x00, 0x00, 0x0f};
static const uint8_t system_call[ARCH_SYSTEM_CALL_BYTES] = {0x0f, 0x05};

const ucontext_t *arch_signal_context(uintptr_t sp)
{
    return (const ucontext_t *)sp;
}

uintptr_t arch_call_target(uintptr_t return_address)
{
    enum { CALL = 0xe8 };
    int32_t distance = 0;
    const uint8_t *operand = (const uint8_t *)return_address - sizeof distance;
    memcpy(&distance, operand, sizeof distance);
    return operand[-1] == CALL ? return_address + distance : 0;
}

bool arch_is_fiber_end(uintptr_t return_address)
{
    /* jmp *%rbx, and then xor %rdi, %rdi or endbr64 */
    static const uint8_t plain[] = {0xff, 0xe3, 0x48, 0x31, 0xff};
    static const uint8_t with_landing[] = {0xff, 0xe3, 0xf3, 0x0f, 0x1e, 0xfa};
    const uint8_t *jump = (const uint8_t *)return_address - 2;
    return !memcmp(jump, plain, sizeof plain) || !memcmp(jump, with_landing, sizeof with_landing);
}

static uintptr_t return_address_at_entry(const ucontext_t *context)
{
    return *(const uintptr_t *)arch_context_register(context, ARCH_SP);
}

#else

uintptr_t arch_context_register(const ucontext_t *context, int number)
{
    if (number == ARCH_SP)
        return context->uc_mcontext.sp;
    return number == ARCH_PC ? context->uc_mcontext.pc : context->uc_mcontext.regs[number];
}

/* mov x8, #SYS_rt_sigreturn; svc 0 */
static const uint8_t signal_return[ARCH_CODE_WINDOW_BYTES] = {0x68, 0x11, 0x80, 0xd2,
                                                              0x01, 0x00, 0x00, 0xd4};
static const uint8_t system_call[ARCH_SYSTEM_CALL_BYTES] = {0x01, 0x00, 0x00, 0xd4};

const ucontext_t *arch_signal_context(uintptr_t sp)
{
    return (const ucontext_t *)(sp + sizeof(siginfo_t));
}

uintptr_t arch_call_target(uintptr_t return_address)
{
    enum { OPCODE_BITS = 6, OPERAND_BITS = 26, BL = 0x25 };
    uint32_t instruction = 0;
    uintptr_t call = return_address - sizeof instruction;
    memcpy(&instruction, (const void *)call, sizeof instruction);
    intptr_t instructions = (int32_t)(instruction << OPCODE_BITS) >> OPCODE_BITS;
    return instruction >> OPERAND_BITS == BL ? call + instructions * sizeof instruction : 0;
}

bool arch_is_fiber_end(uintptr_t return_address)
{
    static const uint8_t ret[] = {0xc0, 0x03, 0x5f, 0xd6};
    return !memcmp((const uint8_t *)return_address - sizeof ret, ret, sizeof ret);
}

static uintptr_t return_address_at_entry(const ucontext_t *context)
{
    return arch_context_register(context, ARCH_LINK_REGISTER);
}

#endif

bool arch_is_signal_return(const uint8_t code[ARCH_CODE_WINDOW_BYTES])
{
    return memcmp(code, signal_return, sizeof signal_return) == 0;
}

bool arch_is_system_call(const uint8_t code[ARCH_SYSTEM_CALL_BYTES])
{
    return memcmp(code, system_call, sizeof system_call) == 0;
}

static void never_runs(void)
{
}

uintptr_t arch_fiber_return_address(void)
{
    enum { STACK_WORDS = 16 };
    uintptr_t stack[STACK_WORDS] = {0};
    ucontext_t context = {.uc_stack = {.ss_sp = stack, .ss_size = sizeof stack}};
    makecontext(&context, never_runs, 0);
    return return_address_at_entry(&context);
}
