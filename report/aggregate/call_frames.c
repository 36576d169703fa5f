#include "report/aggregate/call_frames.h"

#include "report/aggregate/standard_library.h"
#include "report/aggregate/wrappers.h"
#include "report/util/file.h"
#include "report/util/text.h"

#include <string.h>

static bool is_in_python_library(const char *path)
{
    return text_starts_with(path, "<frozen ") ||
           ((strstr(path, "/lib/python3") || strstr(path, "/lib64/python3")) &&
            !strstr(path, "-packages/"));
}

static bool is_runtime_module(const struct profile *profile, uint32_t mapping)
{
    const char *path = mapping == NO_INDEX ? "" : profile->mappings.items[mapping].path;
    return module_is_wrapper(path) || text_starts_with(path_base_name(path), "libc.so.") ||
           is_in_python_library(path);
}

/* Headers put the libraries' code into the program: templates, and the checked forms of calls. */
static bool is_runtime_function(const struct function *function)
{
    return standard_library_has_name(function) || standard_library_has_source(function->file) ||
           text_starts_with(function->name, "__gthread_") || is_in_python_library(function->file) ||
           (text_starts_with(function->file, "/usr/include/") && strstr(function->file, "/bits/"));
}

void call_frames_expand(call_frames *frames, const struct profile *profile,
                        const struct sample *sample)
{
    frames->count = 0;
    for (uint32_t depth = 0; depth < sample->depth; depth++) {
        const struct location *location = &profile->locations.items[sample->locations[depth]];
        bool is_runtime = is_runtime_module(profile, location->mapping);
        if (!location->line_count)
            ARRAY_PUSH(frames, (struct call_frame){depth, 0, "", "", is_runtime, false});
        for (uint32_t line = 0; line < location->line_count; line++) {
            const struct function *function =
                &profile->functions.items[location->lines[line].function];
            ARRAY_PUSH(frames,
                       (struct call_frame){depth, line, function->name, function->system_name,
                                           is_runtime || is_runtime_function(function),
                                           location_is_python(profile, location)});
        }
    }
}

size_t call_frames_find_caller(const call_frames *frames)
{
    for (size_t i = 0; i < frames->count; i++)
        if (!frames->items[i].is_runtime)
            return i;
    for (size_t i = 0; i < frames->count; i++)
        if (frames->items[i].is_python)
            return i;
    return frames->count;
}
