/* Calls a function on another stack, and knows code that does. Safe anywhere. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* `top` is aligned to 16 bytes. The word just below it gets the caller's stack pointer. */
void arch_call_on_stack(void *context, void (*function)(void *context), uintptr_t top);

/* Whether the code seems to load the stack pointer, other than from the frame pointer. */
bool arch_code_may_switch_stacks(const uint8_t *code, size_t bytes);
