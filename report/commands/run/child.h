/* Runs the command as if the tool were not in between: signals reach it, and its end is ours. */
#pragma once

#include <stdbool.h>

/* Returns a wait status. Signals stay blocked, so that a late one cannot cut the summary. Unless
 * `leaves_orphans` is NULL, processes that outlive the command get a few seconds to end. */
int child_run(char **command, bool *leaves_orphans);

/* Whether the status is that of a command which could not be started. */
bool child_never_started(int status);

/* Dies of the status's signal, or returns its exit status. */
int exit_like_child(int status);
