/* Reads the perf map that a JIT writes: lines of "START SIZE NAME", in hex.
 * No malloc and no lock, so safe in signal handlers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    PERF_MAP_PATH_BYTES = sizeof "/tmp/perf-2147483647.map",
    PERF_MAP_LINE_BYTES = 16384, /* longer lines are skipped */
};

struct perf_map_line {
    uintptr_t start, bytes;
    uint64_t offset, name_offset; /* in the file */
    size_t name_bytes;
};

typedef void perf_map_visitor(const struct perf_map_line *line, void *context);

/* Runtimes use the PID and the /tmp that the process itself sees, also in a container. */
void perf_map_path(char path[PERF_MAP_PATH_BYTES]);

/* Visits the lines from the offset on, and returns where to go on later: a last line without its
 * end may be half written. Run it on a side stack. */
uint64_t perf_map_each_line(int descriptor, uint64_t offset, perf_map_visitor *visit,
                            void *context);
