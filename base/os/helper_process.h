/* Short-lived child processes that share the caller's memory and run on its thread-local data.
 * They have no exit signal, so neither SIGCHLD nor the program's wait() sees them.
 * Call these on a side stack, where every signal is blocked. */
#pragma once

#include <stdbool.h>

typedef int helper_function(void *context);

/* Runs one to its end, with a copy of the caller's descriptors. False if it could not start. */
bool helper_process_run(helper_function *function, void *context);

/* Starts one that runs beside the caller and shares its descriptors. Returns its ID, or -1. */
int helper_process_start(helper_function *function, void *context, void *stack_top);

/* Starts one with a copy of the memory instead, as fork does, and no descriptor but `kept` unless
 * that is negative. The others are never open in it once this returns, so that closing one still
 * ends a connection. The out-of-memory killer takes it first. Returns its ID, or -1. */
int helper_process_fork(helper_function *function, void *context, int kept);

/* Returns whether its function returned 0. */
bool helper_process_wait(int id);
/* In the helper: ends it as if the function had returned 1. */
void helper_process_fail(void);

/* If it has, its ID is no longer valid. */
bool helper_process_has_ended(int id);
void helper_process_kill_and_wait(int id);

/* In the helper: from now on it is killed when the thread that started it ends. That thread may
 * have ended already. */
void helper_process_end_with_parent(void);
int helper_process_parent_id(void);
