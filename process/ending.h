/* Which thread writes the last profiles. Threads take turns, so that one cannot end the process
 * while another writes. Safe in signal handlers. */
#pragma once

#include <stdbool.h>

/* False if there are no profiles here, or another thread keeps its turn. A signal arrives only
 * between two files, so its handler may go on with the turn that it interrupts. */
bool ending_begin(void);
/* The same, for a program that may be ending because it has run out of descriptors or memory. */
bool ending_begin_last_files(void);
void ending_finish(void);

/* The caller has written them, and has only the system call to make. */
void ending_await_exec(void);
/* Does nothing unless the turn is still the caller's. */
void ending_after_failed_exec(void);

void ending_after_fork_in_child(void);
