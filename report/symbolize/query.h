/* What the symbolizer is asked, and what it answers. */
#pragma once

#include "report/model/signature.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Where to look besides a module's own path. Any member may be NULL. PPROF_BINARY_PATH is read
 * here too. The strings must outlive the symbolizer. */
struct symbolizer_options {
    const char *program;     /* The PROGRAM argument */
    const char *search_path; /* Folders or sysroots, separated by colons or commas: --lib_prefix */
};

struct symbolizer_module {
    const char *path;     /* As it was mapped */
    const char *build_id; /* In hexadecimal; NULL or empty if the profile has none */
    bool is_program;
    int64_t profiled_ns; /* When the oldest profile of it was written; 0 if unknown */
};

struct symbolizer_frame {
    const char *function; /* Mangled where a mangled name exists: print it through name_display */
    const char *file;     /* Empty if unknown */
    unsigned line;        /* 0 if unknown */
    enum signature signature;
};

/* How much of the profile has an address as its innermost frame, and as any. For advice only. */
struct profile_shares {
    double own, cumulative;
};

struct symbolizer_query {
    uint64_t file_offset; /* address - mapping start + mapping offset; inside the instruction */
    uint64_t address;     /* In the process; 0 if unknown */
    const char *symbol; /* What the profile calls the function, or NULL. It names the last frame */
    struct profile_shares shares;

    /* The answer, innermost first. No frames: nothing is known, not even `symbol`. */
    const struct symbolizer_frame *frames;
    size_t frame_count;
};
