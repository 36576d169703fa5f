/* Whether the heap profiler runs, and the news of its counters for the timeline and for whoever
 * decides when to write. Safe from any thread, on a tiny stack and in signal handlers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Called on the program's stack with no lock held: once a kernel tick at most, but also whenever
 * the heap reaches a new height or has grown by 1/64. It may write a dump, and must keep errno. */
typedef void activity_listener(void);

/* With `hears_all`, the listener is called after every change. */
void activity_begin(activity_listener *listener, bool hears_all);
/* Likewise in the child of a fork. */
void activity_begin_again(void);
void activity_end(void);
bool activity_is_on(void);

/* After each change to the counters. The weight is of the bytes that the change added, and negative
 * for a free. */
void activity_note_change(int64_t added_weight);
