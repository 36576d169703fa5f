/* Several threads may be in exit at once. glibc shares the handlers out among them, and the first
 * to find none left ends the process, even while another writes the report. So hprof's handler is
 * registered several times, and a thread that gets a spare one waits for the end.
 * Safe from any thread and in signal handlers. */
#pragma once

#include <stdbool.h>

/* For the threads that exit_turns_admit lets in, and for libc's own calls of exit. */
enum { EXIT_TURNS_ADMITTED = 2, EXIT_TURNS_HANDLERS = 3 * EXIT_TURNS_ADMITTED };

/* Ahead of libc's exit: holds back the threads for which there may be no handler. */
void exit_turns_admit(int status);

enum exit_turn { EXIT_TURN_TO_REPORT, EXIT_TURN_IS_ANOTHERS, EXIT_TURN_IS_OVER };

/* In hprof's handler. The one thread that gets to report calls exit_turns_finish afterwards. */
enum exit_turn exit_turns_take(void);

/* Returns the status or, if that is success, the failing one of a thread that called exit before
 * the report began. */
int exit_turns_status(int status);
void exit_turns_finish(void);

/* Returns only if the process outlives the report, or the report does not begin: the thread that
 * is ahead may be waiting for this one. */
void exit_turns_wait(int status);

/* For a thread that would end the process in another way, and has waited for this one's files:
 * if they were the report, it waits on, so that the status stays the reporter's. */
void exit_turns_give_way_to(int thread_id);

void exit_turns_after_fork_in_child(void);
