/* Makes libc's symbol table, in this process's memory, name hprof's functions.
 *
 * Preloading does not reach a look-up that starts at libc: that of a module opened with
 * RTLD_DEEPBIND, or dlsym on libc's handle, as foreign function interfaces use. libc's free would
 * then be handed our blocks, if only those of strdup.
 *
 * Nothing happens if libc comes before this library. No function here allocates. */
#pragma once

#include <stdbool.h>

/* Once, as early as possible. Each changed symbol costs a page fault, so without `serves_all`, or
 * if the program has a free of its own, libc goes on allocating: only free, malloc_usable_size and
 * the realloc of our blocks are redirected. Ours accept libc's blocks too. So is dlmopen, whose
 * libc is handed our blocks as well. */
void libc_symbols_redirect_allocator(bool serves_all);

/* The functions of next.h, through which profilers see threads, waits and signals. */
void libc_symbols_redirect_wrapped(void);
