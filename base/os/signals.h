/* Signal masks and actions as the kernel has them, past glibc and past hprof's own wrappers. */
#pragma once

#include "base/arch/signal_return.h"
#include "base/lock.h"

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#define OS_ALL_SIGNALS UINT64_MAX

/* A smaller signal stack may have room for one frame and its handler, and for no more. */
enum { OS_ROOMY_SIGNAL_STACK_BYTES = 64 * 1024 };

/* A sandbox may trap a system call to answer it in a handler. With SIGSYS blocked, that kills. */
#define OS_ALL_BUT_SIGSYS (OS_ALL_SIGNALS & ~os_signal_bit(SIGSYS))

static inline bool os_signal_is_valid(int number)
{
    return number > 0 && number < NSIG;
}

/* The number is valid. */
static inline uint64_t os_signal_bit(int number)
{
    return UINT64_C(1) << (number - 1);
}

/* The signals of a sigset_t, including those that glibc's functions refuse to touch. */
static inline uint64_t os_signal_bits(const sigset_t *set)
{
    return set->__val[0];
}

static inline void os_signal_set_bits(sigset_t *set, uint64_t bits)
{
    set->__val[0] = bits;
}

/* Like sigprocmask. Returns the earlier mask. */
uint64_t os_signal_mask(int how, uint64_t bits);

/* Keeps the program's handlers out of work that they must not jump out of. Faults and libc's own
 * signals stay open. Returns the earlier mask. Only for work that waits for no other thread: a
 * garbage collector may have suspended that one, and be waiting for this one to take a signal. */
uint64_t os_signal_block_handlers(void);

/* To the calling thread. */
void os_signal_raise(int number);

/* For a handler: ends the process as the signal's default action would have. */
void os_signal_die_of(int number);

/* Drops what has queued up of a signal while the calling thread blocked it. */
void os_signal_discard_pending(int number);

/* Takes a lock that signal handlers take too. Returns the mask to give back. */
uint64_t os_signal_safe_lock(struct lock *lock);
void os_signal_safe_unlock(struct lock *lock, uint64_t mask);

/* Like sigaction: either pointer may be NULL. */
bool os_signal_action(int number, const struct kernel_sigaction *action,
                      struct kernel_sigaction *old);

/* Replaces an action that was read earlier, unless another thread has changed it since. */
bool os_signal_replace(int number, const struct kernel_sigaction *expected,
                       const struct kernel_sigaction *action);

/* An action that blocks every signal and restarts system calls. */
struct kernel_sigaction os_signal_handled_by(void (*handler)(int, siginfo_t *, void *),
                                             bool on_signal_stack);

static inline bool os_signal_is_handler(const void *handler)
{
    return handler != (void *)SIG_DFL && handler != (void *)SIG_IGN;
}
