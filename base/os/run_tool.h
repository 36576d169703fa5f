/* Runs a program as a filter, unseen by the process: no SIGCHLD, no child for wait() to find, no
 * fork handlers. Call it on a side stack. */
#pragma once

#include "base/own_array.h"

/* Returns whether the program ran and ended with status 0 within the time. Its standard error is
 * discarded. The output ends in a zero that `bytes` does not count. */
bool run_tool(const char *const *arguments, const char *const *environment, int timeout_seconds,
              const struct own_array *input, struct own_array *output);
