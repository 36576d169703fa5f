/* Silences hprof's timers for an exec, after writing the profiles, and for two moments that need
 * the same. All functions keep errno. */
#pragma once

#include "base/os/program_file.h"

#include <stdbool.h>

/* Safe in signal handlers, and in the child of a vfork, whose parent they leave alone. */
void exec_prepare(bool may_succeed, struct program_name name, char *const *environment);
void exec_after_failure(void);
/* For longjmp and its kin, by which a handler may leave an exec. */
void exec_before_jump(void);

/* The program has crashed, and will overwrite and restore all memory, hprof's too. From now on
 * nothing of hprof's runs unless it is called. */
void exec_silence_for_memory_test(void);

/* Makes the program's PTRACE_TRACEME, and stops the timers as for the exec that mostly follows.
 * Each signal would stop the process, and a debugger does not wait for it yet. */
long exec_ask_to_be_traced(long (*ask)(void));

void exec_after_fork_in_child(void);
