/* Several threads may be in exit at once. glibc shares the handlers out among them, and the first
 * to find none left ends the process, even while another writes the report. So hprof's handler is
 * registered several times, and a thread that gets a spare one waits for the end.
 * Safe from any thread and in signal handlers. */
#pragma once

#include <stdbool.h>

/* For the threads that concurrent_exit_admit lets in, and for libc's own calls of exit. */
enum { CONCURRENT_EXIT_ADMITTED = 2, CONCURRENT_EXIT_HANDLERS = 3 * CONCURRENT_EXIT_ADMITTED };

/* Ahead of libc's exit: holds back the threads for which there may be no handler. */
void concurrent_exit_admit(int status);

enum exit_role { EXIT_ROLE_REPORT, EXIT_ROLE_WAIT, EXIT_ROLE_LEAVE };

/* In hprof's handler. The one thread that gets to report calls concurrent_exit_finish afterwards.
 */
enum exit_role concurrent_exit_take(void);

/* Returns the status or, if that is success, the failing one of a thread that called exit before
 * the report began. */
int concurrent_exit_status(int status);
void concurrent_exit_finish(void);

/* Returns only if the process outlives the report, or the report does not begin: the thread that
 * is ahead may be waiting for this one. */
void concurrent_exit_wait(int status);

/* For a thread that would end the process in another way, and has waited for this one's files:
 * if they were the report, it waits on, so that the status stays the reporter's. */
void concurrent_exit_give_way_to(int thread_id);

void concurrent_exit_after_fork_in_child(void);
