/* Tells whether the profiled program itself reads this process's standard error. It may take that
 * text for data, as PyTorch makes a cache key of `g++ -v`. Safe on a tiny stack; keeps errno. */
#pragma once

#include <stdbool.h>

/* True if messages go to a pipe or socket pair whose other end is held by an ancestor, up to the
 * process that began the run. False if unknown. */
bool captured_stderr_is_read_by_run(void);
