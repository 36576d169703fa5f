/* Lets a dying process do its last work, whichever thread the signal has hit. A thread without
 * libc's thread pointer (see thread_pointer.h) takes it back, or else hands the work to another.
 * For signal handlers. */
#pragma once

/* Returns when the work is done, or when no thread has taken it or finished it in time. The thread
 * that took it stays in its handler for a while, so that the process dies before it goes on. */
void proxy_run_last_work(void (*work)(void *), void *argument);
