/* Calls a function on another stack. Safe anywhere. */
#pragma once

#include <stdint.h>

/* `top` is aligned to 16 bytes. The word just below it gets the caller's stack pointer. */
void arch_call_on_stack(void *context, void (*function)(void *context), uintptr_t top);
