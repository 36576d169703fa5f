/* Stops the world for a look at the heap: freezes the allocator, stops the other threads and takes
 * a survey. One caller at a time, on a side stack. */
#pragma once

#include "heapdump/scan/stop/world.h"

/* Returns 0 or -errno. It must not call malloc, or take a lock that another thread may hold. It is
 * called again if a thread got away meanwhile, and must then start afresh. */
typedef int stopped_heap_visitor(struct world *world, void *context);

struct stopped_heap_result {
    bool is_done;
    /* A thread that was not held from start to end, or 0. What it holds may have been missed. */
    int unstopped_id;
};

/* On failure a message says why, and starts with "no PURPOSE of process N". */
struct stopped_heap_result stopped_heap_visit(const char *purpose, stopped_heap_visitor *visit,
                                              void *context);
