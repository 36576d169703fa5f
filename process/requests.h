/* What the process does for each kind of request from the tool. */
#pragma once

#include <stdbool.h>

/* Gets the process ready for profilers, from a signal handler, and calls `start`. False if it is
 * too busy for that. */
typedef bool start_preparer(void (*start)(void *context), void *context);

/* Unless HPROF_REQUESTS is off. It takes no descriptor, thread or memory. */
void requests_listen(start_preparer *prepare);
