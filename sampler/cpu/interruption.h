/* Reads from a signal's context what its thread was doing. Safe in signal handlers. */
#pragma once

#include <stdbool.h>
#include <ucontext.h>

/* When two signals are due together, the kernel sets up one handler and interrupts it with the
 * other before it has run. Go's runtime preempts by a signal, and meets ticks that way. Returns the
 * context of the code that really was running. */
const ucontext_t *interruption_skip_fresh_handlers(const ucontext_t *context);

/* Whether the signal woke the thread from a system call, which it is about to repeat. */
bool interruption_is_in_call(const ucontext_t *context);

/* Whether a system call has only just returned. Waits for the disk hold signals back until then. */
bool interruption_is_after_call(const ucontext_t *context);
