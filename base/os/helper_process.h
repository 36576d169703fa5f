/* Runs a function in a short-lived helper process that shares only the caller's memory, so that it
 * can change descriptors and limits without the program's threads noticing. Call it on a side
 * stack. */
#pragma once

#include <stdbool.h>

/* Waits for the function to return. False, with the function not called, if the kernel refuses. */
bool helper_process_run(int (*function)(void *context), void *context);
