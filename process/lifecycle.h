/* The life of a process under hprof. lifecycle.c has start, fork and exit in that order; this
 * header is for the entry points that lead into them. All functions keep errno. */
#pragma once

#include "process/profile_start.h"
#include "process/profiles.h"

#include <stdbool.h>

/* Starts one profiler on the program's request, at any moment but not in a signal handler. The name
 * is a CPU profile's path or a heap prefix; the options, for the CPU, may be NULL. False if it runs
 * already or, after a message, cannot start. To write and stop, see process/profiles.h. */
bool lifecycle_start_profiler(struct profile_start wanted);

/* Gets stack capture and messages ready for other work on request, such as a leak check. */
void lifecycle_activate(void);

/* Lets the program ask for leak checks, and exempt objects from them, with no variable set. */
void lifecycle_allow_leak_checks(void);

/* Call these before libc registers anyone else's handlers. */
void lifecycle_register_fork_handlers(void);
void lifecycle_register_exit_handler(void);

/* These stand in for the fork handlers, never wait for another thread, and are safe in signal
 * handlers. A child can be profiled only if its parent has always been alone and calls the first.
 */
void lifecycle_before_lone_fork(void);
void lifecycle_after_raw_fork_in_child(bool is_profiled);

void lifecycle_before_daemon(void);
void lifecycle_before_closing_stderr(void);
void lifecycle_before_exit_handlers(int status);

/* For the ways to end that run no exit handlers. Safe in signal handlers, and in the child of a
 * vfork, whose parent it leaves alone. */
void lifecycle_before_abrupt_exit(void);
