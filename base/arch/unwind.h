/* What stack capture needs to know about the CPU. Safe anywhere. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

/* Registers go by their DWARF numbers. */
#if defined(__x86_64__)
#define ARCH_CALLEE_SAVED_REGISTERS 3, 6, 12, 13, 14, 15
enum { ARCH_FP = 6, ARCH_SP = 7, ARCH_PC = 16, ARCH_REGISTER_COUNT, ARCH_CALLEE_SAVED_COUNT = 6 };
#else
#define ARCH_CALLEE_SAVED_REGISTERS 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29
enum { ARCH_FP = 29, ARCH_SP = 31, ARCH_PC, ARCH_REGISTER_COUNT, ARCH_CALLEE_SAVED_COUNT = 11 };
#endif

#if defined(__x86_64__)
enum { ARCH_FIRST_ARGUMENT = 5, ARCH_THIRD_ARGUMENT = 1, ARCH_SYSTEM_CALL_BYTES = 2 };
#else
enum { ARCH_FIRST_ARGUMENT = 0, ARCH_THIRD_ARGUMENT = 2, ARCH_SYSTEM_CALL_BYTES = 4 };
#endif

/* How much code the tests below look at. */
enum { ARCH_CODE_WINDOW_BYTES = 8 };

/* How much of uc_mcontext arch_context_register reads, at most. */
enum { ARCH_CONTEXT_BYTES = (ARCH_REGISTER_COUNT + 1) * sizeof(uintptr_t) };

uintptr_t arch_context_register(const ucontext_t *context, int number);

static inline void arch_context_registers(const ucontext_t *context,
                                          uintptr_t registers[ARCH_REGISTER_COUNT])
{
    for (int number = 0; number < ARCH_REGISTER_COUNT; number++)
        registers[number] = arch_context_register(context, number);
}

/* A return address as it was saved, without its pointer authentication code. */
static inline uintptr_t arch_plain_address(uintptr_t saved)
{
#if defined(__x86_64__)
    return saved;
#else
    register uintptr_t link __asm__("x30") = saved;
    __asm__("hint #7" : "+r"(link)); /* xpaclri, which older CPUs ignore */
    return link;
#endif
}

/* Right after a call, the return address is either at the stack pointer or in a register. */
#if defined(__x86_64__)
enum { ARCH_LINK_REGISTER = -1, ARCH_CALL_PUSHES_BYTES = 8 };
#else
enum { ARCH_LINK_REGISTER = 30, ARCH_CALL_PUSHES_BYTES = 0 };
#endif

/* Whether it is where Boost.Context's fibers return to, which follows a jump and no call. Reads the
 * window of code on each side. */
bool arch_is_fiber_end(uintptr_t return_address);

/* Whether these bytes start the code that signal handlers return to. */
bool arch_is_signal_return(const uint8_t code[ARCH_CODE_WINDOW_BYTES]);

bool arch_is_system_call(const uint8_t code[ARCH_SYSTEM_CALL_BYTES]);

/* The interrupted registers, from the stack pointer once the handler has returned. */
const ucontext_t *arch_signal_context(uintptr_t sp);

/* The target of the direct call that returns here, or 0. Reads the code before the address. */
uintptr_t arch_call_target(uintptr_t return_address);

/* Where the function of a fiber from makecontext returns to. Needs 5 KiB of stack. */
uintptr_t arch_fiber_return_address(void);
