/* Tells whether a signal handler may use thread-local variables. It may not in a thread from a raw
 * clone, nor while an emulator or a runtime has put a thread pointer of its own in libc's place. */
#pragma once

#include <stdbool.h>

/* Call from one of libc's threads, before the first handler is installed. */
void thread_pointer_prepare(void);
void thread_pointer_after_fork_in_child(void);

/* Two system calls. Uses no thread-local variable, not even errno. True if it cannot tell. */
bool thread_pointer_is_libcs(void);

/* If the caller is the thread that prepared or forked, runs the work under the pointer that it had
 * then. Every signal must be blocked. */
bool thread_pointer_run_under_first(void (*work)(void *), void *argument);
