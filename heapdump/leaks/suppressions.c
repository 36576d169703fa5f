#include "heapdump/leaks/suppressions.h"

#include "base/message.h"
#include "base/numbers.h"
#include "base/os/whole_file.h"
#include "base/settings.h"
#include "heapdump/leaks/patterns.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MAX_FILE_BYTES MIB
#define LOADER_PATTERN "/ld-linux*.so"
#define LIBC_PATTERN "/libc.so"

/* What the runtime never frees, and no program can: stream buffers, and what the loader and the
 * constructors of libraries allocate. */
static const char draconian_patterns[] = "leak:^_IO_*file_doallocate$\n"
                                         "leak:" LOADER_PATTERN "\n";

static struct own_array patterns;

static void read_file(const char *path)
{
    struct own_array text = {0};
    int error = whole_file_read(path, MAX_FILE_BYTES, &text);
    size_t bad_line = error ? 0 : leak_patterns_parse(text.data, text.bytes, &patterns);
    if (error)
        message_print("HEAP_CHECK_SUPPRESSIONS: cannot read %s: %s; nothing is suppressed", path,
                      error == -EFBIG ? "it is over 1 MiB" : message_error_text(error));
    else if (bad_line)
        message_print("HEAP_CHECK_SUPPRESSIONS: line %zu of %s is not leak:PATTERN; such lines are "
                      "skipped",
                      bad_line, path);
    own_array_free(&text);
}

void leak_suppressions_start(void)
{
    if (settings.leak_suppressions)
        read_file(settings.leak_suppressions);
    if (settings.heap_check == HEAP_CHECK_DRACONIAN)
        leak_patterns_parse(draconian_patterns, strlen(draconian_patterns), &patterns);
}

bool leak_suppressions_exist(void)
{
    return patterns.bytes || settings.heap_check == HEAP_CHECK_MINIMAL;
}

static bool is_in(const struct code_point *point, const char *module_pattern)
{
    return point->named.module && leak_pattern_matches(module_pattern, point->named.module);
}

/* The loader runs the constructors of libraries. libc's start function calls the program's own
 * directly, but main through a second function; a thread's outermost frame is libc's. */
static bool precedes_main(struct code_point *const *points, size_t depth)
{
    if (depth >= 1 && is_in(points[depth - 1], LOADER_PATTERN))
        return true;
    return depth >= 3 && points[depth - 1]->named.module &&
           !is_in(points[depth - 1], LIBC_PATTERN) && is_in(points[depth - 2], LIBC_PATTERN) &&
           !is_in(points[depth - 3], LIBC_PATTERN);
}

static bool point_matches(const struct leak_frames *frames, const struct code_point *point,
                          bool may_allocate)
{
    if (leak_patterns_match(&patterns, point->named.function) ||
        leak_patterns_match(&patterns, point->named.module) ||
        leak_patterns_match(&patterns, point->named.file))
        return true;
    for (size_t i = 0; i < point->source_count; i++) {
        const struct source_frame *source = leak_frames_source(frames, point, i);
        if (leak_patterns_match(&patterns, source->name) ||
            leak_patterns_match(&patterns, source->full_name) ||
            leak_patterns_match(&patterns, source->file))
            return true;
    }
    if (point->source_count || !may_allocate)
        return false;
    char *name = leak_frames_demangle(point->named.function);
    bool matches = leak_patterns_match(&patterns, name);
    free(name);
    return matches;
}

bool leak_is_suppressed(const struct leak_frames *frames, stack_id stack, bool may_allocate)
{
    struct code_point *points[LEAK_MAX_POINTS];
    size_t depth = leak_frames_points(frames, stack, points);
    for (size_t level = 0; level < depth; level++) {
        struct code_point *point = points[level];
        if (point->verdict == POINT_UNJUDGED)
            point->verdict = point_matches(frames, point, may_allocate) ? POINT_SUPPRESSED
                                                                        : POINT_NOT_SUPPRESSED;
        if (point->verdict == POINT_SUPPRESSED)
            return true;
    }
    return settings.heap_check == HEAP_CHECK_MINIMAL && precedes_main(points, depth);
}
