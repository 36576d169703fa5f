/* Gives a sampled thread a signal stack while the program gives it none, so that a sample puts
 * nothing on a fiber's or a minimal thread's stack. The wrapper of sigaltstack hides it.
 * These calls concern the calling thread, and are safe in signal handlers. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Does nothing when there is no memory, or thousands of threads have one already. */
void signal_stack_attach(void);
void signal_stack_detach(void);
bool signal_stack_is_hidden(const void *start);
void signal_stack_after_fork_in_child(void);

/* The program's call of sigaltstack, which `next` carries out. */
int signal_stack_change(__typeof__(sigaltstack) *next, const stack_t *stack, stack_t *old);
