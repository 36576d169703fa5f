/* Keeps hprof's messages out of what the profiled program reads from the system's tools. It may
 * take that text for data, as PyTorch makes a cache key of `g++ -v`. */
#pragma once

/* At start-up, in a descendant. Its messages are dropped if it is an installed program, and they
 * would go to a pipe or socket pair whose other end an ancestor in the run holds. */
void captured_stderr_start(void);
