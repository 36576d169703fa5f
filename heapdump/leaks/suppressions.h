/* Which stacks are not to be reported: those that match the user's patterns, and those that the
 * HEAPCHECK mode leaves out. On a side stack, one caller at a time. */
#pragma once

#include "heapdump/leaks/frames.h"

/* Reads the user's file, and complains of what is wrong with it. */
void leak_suppressions_start(void);

bool leak_suppressions_exist(void);
/* With `may_allocate`, C++ names match even without the hprof program. */
bool leak_is_suppressed(const struct leak_frames *frames, stack_id stack, bool may_allocate);
