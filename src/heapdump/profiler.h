/* The heap profiler: starting, stopping and dumping.
 *
 * Functions marked "anywhere" may be called from any thread, on a tiny stack, and from a signal
 * handler that interrupted anything. The others are not for signal handlers. All keep errno, and
 * none is a cancellation point. While the profiler is off, dumps do nothing and return false. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Lost blocks of one stack and one kind. */
struct heap_leak {
    uint32_t stack;
    bool unsampled; /* the blocks have no stack */
    bool indirect;
    uint64_t blocks, bytes;
    uint64_t kept_blocks, kept_bytes; /* direct leaks only */
};

struct heap_dump_request {
    const char *reason;
    /* The program ends here: the default sample type is alloc_space. */
    bool is_final;
    /* Continuous mode: the next dump counts allocations and the peak from this one. */
    bool resets;
    /* Adds the leaked_* sample types, even if there are no leaks. */
    bool has_leak_scan;
    const struct heap_leak *leaks;
    size_t leak_count;
    /* Optional: gets the file's name, in PATH_MAX bytes. */
    char *written_path;
};

/* Starts to count from zero, with the intervals of the settings. Dumps are PREFIX.NNNN.heap.
 * False if the profiler already runs or cannot start. */
bool heap_profiler_start(const char *prefix);
/* Writes no dump. */
void heap_profiler_stop(void);
/* Anywhere. */
bool heap_profiler_is_running(void);

/* Writes the next numbered dump. Anywhere, but it waits for another thread's dump: do not call it
 * while other threads are stopped. */
bool heap_profiler_dump(const struct heap_dump_request *request);

/* Writes a checkpoint or a timed dump if one is due; otherwise it costs a clock reading. Samples
 * do the same, so this only helps programs that have stopped allocating. Anywhere. */
void heap_profiler_tick(void);

/* In the child of a fork, after malloc_thaw_in_child. Nothing is needed before the fork. */
void heap_profiler_after_fork_in_child(void);

/* Samples at a fixed interval for heap_text_sampled alone, and writes no files. */
bool heap_profiler_sample_in_memory(uint64_t interval_bytes);
