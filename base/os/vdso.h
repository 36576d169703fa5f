/* Finds the kernel's functions that need no system call. libc's names for them may be taken by a
 * library such as libfaketime, which locks and allocates. Safe at any time. */
#pragma once

/* NULL if there is none. */
void *vdso_find(const char *name);
