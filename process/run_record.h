/* Tells `hprof run` what became of this process, through the folder that base/tool_protocol.h
 * describes. Without that folder, nothing happens. Safe in signal handlers, but for the first. */
#pragma once

#include "base/os/program_file.h"

#include <stdbool.h>
#include <ucontext.h>

/* At start-up, in every program: whether HPROF_PROGRAM selects it. */
void run_record_start(bool is_selected);

void run_record_after_fork_in_child(void);
/* Such a child has no profile and no check of its own, unless it goes on by exec. */
void run_record_after_raw_fork_in_child(void);

/* Before an exec, after which the next program answers for the process. */
void run_record_exec(void);
void run_record_failed_exec(void);

/* Before daemon, whose child answers for a forked process. */
void run_record_daemon(void);

/* Before an exec or a spawn, so that a program that then never loads the library is missed. */
void run_record_launch(struct program_name name, bool is_exec);
void run_record_failed_launch(struct program_name name, bool is_exec);
/* A spawn's file actions may change the folder that a name starts at. If that matters, the child is
 * recorded afterwards, instead of the launch. */
bool run_record_needs_child(struct program_name name);
void run_record_spawned(struct program_name name, int child);

/* At exit, and before a library may be unloaded. It takes the loader's lock. */
void run_record_libraries(void);

/* The child of a fork ends without a check. */
void run_record_cut_short(void);

/* In between, this thread's messages are the process's verdict on leaks, and go to the folder. */
void run_record_begin_verdict(void);
void run_record_end_verdict(void);

/* If so, `hprof run` fails for the leaks, and the program's own status stays as it is. */
bool run_record_has_verdict(void);

/* Saves the stack at a signal that means a fault of the program's. Ignores other signals. */
void run_record_crash(int signal_number, int thread_id, const ucontext_t *context);
/* For another signal that ends the process before its leak check. */
void run_record_stopped(void);
/* The check at exit has reported leaks. */
void run_record_leaks(void);
