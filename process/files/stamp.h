/* What a profile's first bytes say of its writer, and whether that still runs. The stamp is the
 * comment of the gzip header. A running process keeps the newest file of each series locked, which
 * holds across containers and ends with the process, however it dies.
 * Safe in signal handlers, on a side stack. */
#pragma once

#include "base/tool_protocol.h"

#include <stdbool.h>
#include <stdint.h>

/* A file that hprof did not write has zeros, and counts as ended. */
struct stamp {
    unsigned pid;
    uint64_t process, run;
    enum stamp_state state; /* STAMP_ENDED where the file says STAMP_KEPT */
    bool is_kept;
    bool is_live;
    bool is_empty;
    int64_t modified_ns;
};

void stamp_format(char text[STAMP_BYTES], uint64_t run, enum stamp_state state);

/* Returns 0 or -errno. */
int stamp_read(const char *path, struct stamp *stamp);

/* The `process` of an open file. */
uint64_t stamp_read_writer(int descriptor);

/* For a file of this process's. */
void stamp_mark(const char *path, enum stamp_state new_state);
void stamp_mark_open(int descriptor, enum stamp_state new_state);
