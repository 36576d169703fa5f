/* Prints the leak checker's reports, each in one write. On a side stack, while no thread is
 * stopped. With `may_allocate`, C++ names are demangled even without the hprof program. */
#pragma once

#include "heapdump/leaks/findings.h"
#include "heapdump/leaks/frames.h"

void leak_report_print(const struct leak_findings *findings, const struct leak_frames *frames,
                       uint64_t bad_frees, bool may_allocate);

/* `origin` is where the block was allocated, or STACK_UNSAMPLED_ID. */
void leak_report_bad_free(enum bad_free kind, const void *pointer, stack_id stack, stack_id origin);
