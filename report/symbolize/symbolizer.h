/* Turns offsets in ELF files into functions, inlined frames, files and lines. Reads local regular
 * files only. Call from one thread; it starts and joins threads of its own. */
#pragma once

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
};

struct symbolizer_query {
    uint64_t file_offset; /* address - mapping start + mapping offset; inside the instruction */
    const char *symbol; /* What the profile calls the function, or NULL. It names the last frame */

    /* The answer, innermost first. No frames: nothing is known, not even `symbol`. */
    const struct symbolizer_frame *frames;
    size_t frame_count;
};

struct symbolizer;

struct symbolizer *symbolizer_new(const struct symbolizer_options *options);

/* Answers all queries of one module, in any order. Each call reads the module anew, so batch them.
 * Answers live until symbolizer_free. */
void symbolizer_resolve(struct symbolizer *symbolizer, const struct symbolizer_module *module,
                        struct symbolizer_query *queries, size_t count);

/* One sentence for each module that lacked names or did not match, with what to install or pass.
 * They have no prefix and no newline. Returns NULL past the last. */
const char *symbolizer_warning(const struct symbolizer *symbolizer, size_t index);

void symbolizer_free(struct symbolizer *symbolizer);
