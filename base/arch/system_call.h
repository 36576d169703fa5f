/* Restarts a system call that a stopped thread has just left with EINTR. Safe anywhere.
 *
 * The result overwrites one register of the call: its number on x86-64, and its first argument on
 * aarch64. The kernel does not tell a signal handler what that was. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/user.h>
#include <ucontext.h>

#if defined(__x86_64__)
enum { ARCH_FIRST_KEPT_ARGUMENT = 0 };
#else
enum { ARCH_FIRST_KEPT_ARGUMENT = 1 };
#endif

enum { SYSTEM_CALL_ARGUMENTS = 6, SYSTEM_CALL_UNKNOWN = -1, ARCH_CALL_SETUP_BYTES = 48 };

struct system_call {
    long number;
    uintptr_t arguments[SYSTEM_CALL_ARGUMENTS];
    uintptr_t sp, pc; /* the pc follows the instruction */
};

/* Whether the thread was about to go on with a sleep after a stop. The return from a handler makes
 * that fail with EINTR. Always false on aarch64, where the call's number is lost by then. */
bool arch_signalled_before_restart(const ucontext_t *context);

/* Gives what is left of the call. False unless the thread has just got EINTR, or is about to. */
bool arch_signalled_call(const ucontext_t *context, struct system_call *call);
bool arch_traced_call(const struct user_regs_struct *registers, struct system_call *call);

/* These need the whole call. */
void arch_signalled_restart(ucontext_t *context, const struct system_call *call);
void arch_traced_restart(struct user_regs_struct *registers, const struct system_call *call);

/* These two read the ARCH_CALL_SETUP_BYTES of code before an address, and find nothing on aarch64.
 * The first gives the constant that was loaded as the call's number, or SYSTEM_CALL_UNKNOWN. */
long arch_constant_call_number(uintptr_t pc);
/* Whether a function's caller pushed this number as a constant argument. */
bool arch_pushes_call_number(uintptr_t return_address, uintptr_t number);
