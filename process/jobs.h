/* Carries out one order to write: from the profilers through their series into files. A job that
 * the scheduler begins runs in slices, with the program running in between, so that no thread
 * stalls however large the profile is. For one thread at a time, on a side stack. */
#pragma once

#include "heapdump/dump_file.h"
#include "process/files/series.h"
#include "process/schedule.h"

typedef void written_file_visitor(enum profile_kind kind, const char *path, void *context);

struct job {
    unsigned kinds;
    const char *reason;
    enum stamp_state state;
    bool is_checkpoint; /* takes the next number without using it up */
    bool is_thinned;
    bool is_final; /* no more will be counted, unless an exec fails */
    bool stops;
    struct heap_leaks leaks;
    written_file_visitor *visit;
    void *context;
    unsigned written;
};

/* A table of the two profilers is behind these. */
struct series *jobs_series(enum profile_kind kind);
unsigned jobs_running_kinds(void);
struct schedule_moment jobs_moment(void);
void jobs_note_start(enum profile_kind kind);
void jobs_stop_profiler(enum profile_kind kind, int64_t file_bytes);

/* Ends the sliced jobs first. */
void jobs_run(struct job *job);
void jobs_write_checkpoint(unsigned kinds);

/* Each kind is written apart, so that neither waits for the other. None of them may be pending. */
void jobs_begin_sliced(struct job job);
/* Does one slice, which ends at this time of CLOCK_MONOTONIC. */
void jobs_continue(int64_t end_ns);
unsigned jobs_pending_kinds(void);
void jobs_finish_pending(unsigned kinds);

/* If so, a live checkpoint can save the heap at once, even while a whole dump is pending. */
bool jobs_heap_is_slow_to_write(void);
void jobs_write_live_checkpoint(void);

void jobs_after_fork_in_child(void);
