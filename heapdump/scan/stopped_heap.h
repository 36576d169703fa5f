/* Holds the process still for a look at the heap: freezes the allocator, stops the other threads
 * and takes a survey. One caller at a time, on a side stack. */
#pragma once

#include "heapdump/scan/stop/world.h"

/* Returns 0 or -errno. It must not call malloc, or take a lock that another thread may hold. */
typedef int stopped_heap_visitor(struct world *world, void *context);

/* False if that failed, after a message that says why. */
bool stopped_heap_visit(stopped_heap_visitor *visit, void *context);

/* A thread that the last visit could not stop, or 0. It slept, and its registers were no roots. */
int stopped_heap_unstopped_thread(void);
