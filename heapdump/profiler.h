/* The heap profiler: starting, stopping and dumping.
 *
 * Functions marked "anywhere" may be called from any thread, on a tiny stack, and from a signal
 * handler that interrupted anything. The others are not for signal handlers. All keep errno, and
 * none is a cancellation point. While the profiler is off, dumps do nothing and return false. */
#pragma once

#include "heapdump/dump_file.h"

/* Starts to count from zero, with the intervals of the settings. Dumps are PREFIX.NNNN.heap. The
 * prefix is final: absolute, and with any process ID in it. Allocates nothing, so malloc_first_use
 * may call it; stack capture and the profile writer are the caller's to start.
 * False if the profiler already runs or, after a message, if it cannot start. */
bool heap_profiler_start(const char *prefix, unsigned last_dump_number);
/* Writes no dump. Anywhere. */
void heap_profiler_stop(void);
/* Anywhere. */
bool heap_profiler_is_running(void);

/* Writes the next numbered dump. Anywhere, but it waits for another thread's dump: do not call it
 * while other threads are stopped. */
bool heap_profiler_dump(const struct heap_dump_request *request);

/* Writes a checkpoint or a timed dump if one is due; otherwise it costs a clock reading. Samples
 * do the same, so this only helps programs that have stopped allocating. Anywhere. */
void heap_profiler_tick(void);

/* Samples call the hook, at most once a kernel tick, on the program's stack and with no lock held.
 * It may dump, and must keep errno. */
void heap_profiler_on_tick(void (*hook)(void));

/* An estimate, since the start or the fork. Anywhere. */
uint64_t heap_profiler_allocated_bytes(void);

/* In the child of a fork, after malloc_after_fork_in_child. Nothing is needed before the fork. A
 * running profiler counts allocations from zero and writes to the new prefix, or stops for NULL. */
void heap_profiler_after_fork_in_child(const char *prefix);

/* Samples at a fixed interval for heap_text_sampled alone, and writes no files. */
bool heap_profiler_sample_in_memory(uint64_t interval_bytes);
