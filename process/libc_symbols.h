/* Makes libc's symbol table, in this process's memory, name hprof's allocation functions.
 *
 * Preloading does not reach a look-up that starts at libc: that of a module opened with
 * RTLD_DEEPBIND, or dlsym on libc's handle, as foreign function interfaces use. libc's free would
 * then be handed our blocks, if only those of strdup. */
#pragma once

#include <stdbool.h>

/* Once, as early as possible. Each changed symbol costs a page fault, so without `serves_all` only
 * the functions that are handed a block are redirected: ours accept libc's blocks too. Does nothing
 * if libc's malloc comes before ours, or the table cannot be written. Allocates nothing. */
void libc_symbols_redirect(bool serves_all);
