/* The heap profiler: start, write, stop and after-fork. When to write, and where, is for process/.
 *
 * Functions marked "anywhere" may be called from any thread, on a tiny stack, and from a signal
 * handler that interrupted anything. The others are not for signal handlers. All keep errno, and
 * none is a cancellation point. */
#pragma once

#include "heapdump/activity.h"
#include "heapdump/dump_file.h"

/* Starts to count from zero. Allocates nothing, so malloc_first_use may call it. Anywhere. False if
 * the profiler already runs or, after a message, if it cannot start. */
bool heap_profiler_start(activity_listener *listener, bool hears_all);
/* Follows a start. It takes the allocator's locks, so a handler asks malloc_is_interrupted first.
 */
void heap_profiler_watch_allocator(void);
/* Writes no dump. Anywhere. */
void heap_profiler_stop(void);
/* Anywhere. */
bool heap_profiler_is_running(void);

/* For one thread at a time, on a side stack, while the profiler runs. Returns 0 or an errno value.
 */
int heap_profiler_write(int descriptor, const struct heap_dump_request *request);
int heap_profiler_write_live(int descriptor, unsigned number);
/* Follows a write that resets. An interval that was not written goes on. */
void heap_profiler_end_interval(bool is_written);

/* An estimate, since the start or the fork. Anywhere. */
uint64_t heap_profiler_allocated_bytes(void);

/* In the child of a fork, after malloc_after_fork_in_child. Nothing is needed before the fork. A
 * running profiler counts allocations from zero. */
void heap_profiler_after_fork_in_child(void);

/* Samples at a fixed interval for heap_text_sampled alone, and writes no files. 0 ends that. */
bool heap_profiler_sample_in_memory(uint64_t interval_bytes);
