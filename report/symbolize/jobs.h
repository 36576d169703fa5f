/* Spreads independent jobs over the processors, and shows progress on a terminal. */
#pragma once

#include <stddef.h>

enum { JOBS_MAX_WORKERS = 8 };

struct jobs {
    size_t count;
    /* Jobs start in order. A worker, numbered below JOBS_MAX_WORKERS, runs one at a time. */
    void (*run)(void *context, size_t job, size_t worker);
    void *context;
    const char *activity; /* With `subject`, the progress line: "reading", "libc.so.6" */
    const char *subject;
};

/* Returns when all jobs have ended. */
void jobs_run(const struct jobs *jobs);
