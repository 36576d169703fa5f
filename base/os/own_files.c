#include "base/os/own_files.h"

#include "base/os/descriptor.h"
#include "base/os/files.h"
#include "base/os/os.h"
#include "base/tool_protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>

static bool read_mapped_path(uintptr_t start, uintptr_t end, char path[PATH_MAX])
{
    char link[sizeof "/proc/self/map_files/0123456789abcdef-0123456789abcdef"];
    snprintf(link, sizeof link, "/proc/self/map_files/%" PRIxPTR "-%" PRIxPTR, start, end);
    return file_read_link(link, path) > 0;
}

/* NULL if the path does not end in it. */
static char *find_deleted_mark(char *path)
{
    long at = (long)strlen(path) - (long)strlen(DELETED_MARK);
    return at > 0 && !strcmp(path + at, DELETED_MARK) ? path + at : NULL;
}

void own_files_mapped_path(uintptr_t start, uintptr_t end, const char *name, char path[PATH_MAX])
{
    if (!read_mapped_path(start, end, path) &&
        (name[0] || file_read_link(OWN_PROGRAM_LINK, path) <= 0)) {
        file_absolute_path(name[0] ? name : (const char *)getauxval(AT_EXECFN), path);
        return;
    }
    char *mark = find_deleted_mark(path);
    if (mark)
        *mark = '\0';
}

bool own_files_mapping_is_deleted(uintptr_t start, uintptr_t end, char marked_path[PATH_MAX])
{
    return read_mapped_path(start, end, marked_path) && find_deleted_mark(marked_path);
}

bool own_files_command_line(struct own_array *text)
{
    size_t start = text->bytes;
    int descriptor = descriptor_open("/proc/self/cmdline", O_RDONLY);
    if (descriptor >= 0) {
        char chunk[BUFSIZ];
        long length = 0;
        while ((length = OS_CALL(SYS_read, descriptor, chunk, sizeof chunk)) > 0 &&
               own_array_append(text, chunk, (size_t)length)) {
        }
        descriptor_close(descriptor);
    }
    if (text->bytes == start)
        return own_array_append(text, program_invocation_name, strlen(program_invocation_name) + 1);
    for (size_t i = start; i + 1 < text->bytes; i++) {
        if (!text->data[i])
            text->data[i] = ' ';
    }
    return own_array_append(text, "", 1);
}
