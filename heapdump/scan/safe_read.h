/* Survives reads of memory that looks readable and is not: a file that has shrunk, a guard region,
 * a protection key. It borrows the process's SIGSEGV and SIGBUS actions, so it is only for a thread
 * that has stopped the others. Should one of those fault anyway, it is held until the end. */
#pragma once

#include <stdint.h>

void safe_read_begin(void);
void safe_read_end(void);

/* Returns 0, or the address of the fault at which it abandoned the function. The function must not
 * block those two signals. Calls do not nest. */
uintptr_t safe_read_run(void (*function)(void *context), void *context);
