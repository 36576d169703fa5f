/* Writes a heap dump that has only the live blocks, in a few milliseconds however many stacks there
 * are. Safe in signal handlers, on a side stack, and while a whole dump is paused. */
#pragma once

#include <stdint.h>

/* Returns 0 or an errno value. */
int live_checkpoint_write(int descriptor, int64_t start_ns, unsigned number);
