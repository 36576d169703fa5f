/* The calling thread's name and stacks. Safe in signal handlers; keeps errno. */
#pragma once

#include <signal.h>
#include <stdbool.h>

enum { OS_THREAD_NAME_BYTES = 16 };

/* Fills the rest of the name with zeros. */
void os_thread_name(char name[OS_THREAD_NAME_BYTES]);

/* Like sigaltstack, but past its wrapper. */
bool os_signal_stack(const stack_t *stack, stack_t *old);

void os_make_guard_page(void *page);
