#include "profile/perf_map_file.h"

#include "base/decimal.h"
#include "base/os/file_reading.h"
#include "base/os/os.h"

#include <stdlib.h>
#include <string.h>

void perf_map_path(char path[PERF_MAP_PATH_BYTES])
{
    stpcpy(decimal_append(stpcpy(path, "/tmp/perf-"), (unsigned)os_process_id()), ".map");
}

static bool parse_line(const char *text, uint64_t offset, struct perf_map_line *line)
{
    enum { HEX = 16 };
    char *size = NULL, *name = NULL;
    uintptr_t start = strtoull(text, &size, HEX), bytes = strtoull(size, &name, HEX);
    if (*size != ' ' || *name != ' ')
        return false;
    name += strspn(name, " ");
    *line = (struct perf_map_line){start, bytes, offset, offset + (size_t)(name - text),
                                   strcspn(name, "\r")};
    return line->bytes && line->name_bytes;
}

uint64_t perf_map_each_line(int descriptor, uint64_t offset, perf_map_visitor *visit, void *context)
{
    char chunk[PERF_MAP_LINE_BYTES];
    uint64_t end_offset = (uint64_t)file_version_of(descriptor).bytes;
    for (bool is_in_long_line = false; offset < end_offset;) {
        size_t bytes = file_read_at(descriptor, offset, chunk, sizeof chunk);
        char *text = chunk;
        for (char *end; (end = memchr(text, '\n', (size_t)(chunk + bytes - text)));
             text = end + 1) {
            *end = '\0';
            struct perf_map_line line;
            if (!is_in_long_line && parse_line(text, offset + (size_t)(text - chunk), &line))
                visit(&line, context);
            is_in_long_line = false;
        }
        if (bytes < sizeof chunk)
            return offset + (size_t)(text - chunk);
        is_in_long_line = text == chunk;
        offset += is_in_long_line ? bytes : (size_t)(text - chunk);
    }
    return offset;
}
