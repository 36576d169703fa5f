#include "base/arch/system_call.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

#if defined(__x86_64__)

enum {
    SYSCALL_BYTES = 2,
    NUMBER_LIMIT = 1024,
    /* The kernel's ERESTARTNOHAND: restart the call, unless a signal handler runs first. */
    RESTART_UNLESS_HANDLED = 514,
};

/* The instruction leaves its return address in rcx. */
bool arch_signalled_before_restart(const ucontext_t *context)
{
    const greg_t *saved = context->uc_mcontext.gregs;
    return saved[REG_RAX] == SYS_restart_syscall &&
           saved[REG_RCX] == saved[REG_RIP] + SYSCALL_BYTES;
}

bool arch_signalled_call(const ucontext_t *context, struct system_call *call)
{
    const greg_t *saved = context->uc_mcontext.gregs;
    *call = (struct system_call){SYSTEM_CALL_UNKNOWN,
                                 {saved[REG_RDI], saved[REG_RSI], saved[REG_RDX], saved[REG_R10],
                                  saved[REG_R8], saved[REG_R9]},
                                 saved[REG_RSP],
                                 saved[REG_RCX]};
    return (saved[REG_RAX] == -EINTR && saved[REG_RCX] == saved[REG_RIP]) ||
           arch_signalled_before_restart(context);
}

bool arch_traced_call(const struct user_regs_struct *registers, struct system_call *call)
{
    *call = (struct system_call){.number = (long)registers->orig_rax};
    return (long)registers->rax == -EINTR && call->number >= 0;
}

void arch_signalled_restart(ucontext_t *context, const struct system_call *call)
{
    context->uc_mcontext.gregs[REG_RAX] = call->number;
    context->uc_mcontext.gregs[REG_RIP] = (greg_t)call->pc - SYSCALL_BYTES;
}

void arch_traced_restart(struct user_regs_struct *registers, const struct system_call *call)
{
    (void)call;
    registers->rax = -RESTART_UNLESS_HANDLED;
}

/* Instruction encodings. A REX prefix's R and B bits choose r8 to r15 for the two operands. */
enum {
    REX = 0x40,
    REX_MASK = 0xf0,
    REX_R = 4,
    REX_B = 1,
    LOAD = 0x8b,
    STORE = 0x89,
    LOAD_EAX_CONSTANT = 0xb8,
    XOR = 0x31,
    EAX_WITH_EAX = 0xc0,
    PUSH_BYTE = 0x6a,
    PUSH_WORD = 0x68,
    MODRM_REGISTER = 0x38,
    MODRM_TWO_REGISTERS = 0xc0,
    MODRM_SECOND_REGISTER = 0x07,
    MODRM_NEAR_RSP = 0x44,
    SIB_RSP = 0x24,
    MODRM_NEAR_RBP = 0x45,
};

static uint8_t rex_prefix(uint8_t byte)
{
    return (byte & REX_MASK) == REX ? byte : 0;
}

/* The length of the `mov` here if it leaves rax alone, and moves between registers or between a
 * register and the stack. Otherwise 0. */
static size_t harmless_move_bytes(const uint8_t *code)
{
    uint8_t rex = rex_prefix(code[0]);
    const uint8_t *at = code + (rex != 0);
    uint8_t operation = at[0], modrm = at[1], place = modrm & ~MODRM_REGISTER;
    if (operation != STORE && (operation != LOAD || !(modrm & MODRM_REGISTER || rex & REX_R)))
        return 0;
    at += 2;
    if (place == MODRM_NEAR_RSP && at[0] == SIB_RSP)
        return at + 2 - code;
    if (place == MODRM_NEAR_RBP)
        return at + 1 - code;
    bool spares_rax = modrm & MODRM_SECOND_REGISTER || rex & REX_B;
    return modrm >= MODRM_TWO_REGISTERS && spares_rax ? at - code : 0;
}

static bool only_moves_between(const uint8_t *start, const uint8_t *end)
{
    for (size_t bytes = 1; start < end && bytes; start += bytes)
        bytes = harmless_move_bytes(start);
    return start == end;
}

static uint32_t read_constant(const uint8_t *code)
{
    uint32_t constant = 0;
    memcpy(&constant, code, sizeof constant);
    return constant;
}

long arch_constant_call_number(uintptr_t pc)
{
    const uint8_t *call = (const uint8_t *)pc - SYSCALL_BYTES;
    for (const uint8_t *at = call - 2; at > (const uint8_t *)pc - ARCH_CALL_SETUP_BYTES; at--) {
        if (rex_prefix(at[-1]) & (REX_R | REX_B))
            continue;
        if (at[0] == XOR && at[1] == EAX_WITH_EAX && only_moves_between(at + 2, call))
            return 0;
        if (at[0] == LOAD_EAX_CONSTANT && only_moves_between(at + 1 + sizeof(uint32_t), call) &&
            read_constant(at + 1) < NUMBER_LIMIT)
            return read_constant(at + 1);
    }
    return SYSTEM_CALL_UNKNOWN;
}

bool arch_pushes_call_number(uintptr_t return_address, uintptr_t number)
{
    const uint8_t *end = (const uint8_t *)return_address - 1 - sizeof(uint32_t);
    for (const uint8_t *at = (const uint8_t *)return_address - ARCH_CALL_SETUP_BYTES;
         number < NUMBER_LIMIT && at < end; at++) {
        if (number <= INT8_MAX ? at[0] == PUSH_BYTE && at[1] == number
                               : at[0] == PUSH_WORD && read_constant(at + 1) == number)
            return true;
    }
    return false;
}

#else

enum { SYSCALL_BYTES = 4, NUMBER_REGISTER = 8 };

static bool read_call(const unsigned long long *registers, uintptr_t sp, uintptr_t pc,
                      struct system_call *call)
{
    *call = (struct system_call){.number = (long)registers[NUMBER_REGISTER], .sp = sp, .pc = pc};
    memcpy(call->arguments, registers, sizeof call->arguments);
    return (long)registers[0] == -EINTR;
}

bool arch_signalled_call(const ucontext_t *context, struct system_call *call)
{
    const mcontext_t *saved = &context->uc_mcontext;
    return read_call(saved->regs, saved->sp, saved->pc, call);
}

bool arch_signalled_before_restart(const ucontext_t *context)
{
    (void)context;
    return false;
}

bool arch_traced_call(const struct user_regs_struct *registers, struct system_call *call)
{
    return read_call(registers->regs, registers->sp, registers->pc, call);
}

void arch_signalled_restart(ucontext_t *context, const struct system_call *call)
{
    context->uc_mcontext.regs[0] = call->arguments[0];
    context->uc_mcontext.pc -= SYSCALL_BYTES;
}

void arch_traced_restart(struct user_regs_struct *registers, const struct system_call *call)
{
    registers->regs[0] = call->arguments[0];
    registers->pc -= SYSCALL_BYTES;
}

long arch_constant_call_number(uintptr_t pc)
{
    (void)pc;
    return SYSTEM_CALL_UNKNOWN;
}

bool arch_pushes_call_number(uintptr_t return_address, uintptr_t number)
{
    (void)return_address, (void)number;
    return false;
}

#endif
