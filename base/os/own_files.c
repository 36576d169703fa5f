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

enum link_state { LINK_UNREADABLE, LINK_PRESENT, LINK_DELETED };

static enum link_state read_link(const char *link, char path[PATH_MAX])
{
    long length = OS_CALL(SYS_readlinkat, AT_FDCWD, link, path, PATH_MAX - 1);
    if (length <= 0)
        return LINK_UNREADABLE;
    path[length] = '\0';
    long suffix = length - (long)strlen(DELETED_MARK);
    if (suffix <= 0 || strcmp(path + suffix, DELETED_MARK) != 0)
        return LINK_PRESENT;
    path[suffix] = '\0';
    return LINK_DELETED;
}

static enum link_state read_mapping(uintptr_t start, uintptr_t end, char path[PATH_MAX])
{
    char link[sizeof "/proc/self/map_files/0123456789abcdef-0123456789abcdef"];
    snprintf(link, sizeof link, "/proc/self/map_files/%" PRIxPTR "-%" PRIxPTR, start, end);
    return read_link(link, path);
}

void own_files_mapped_path(uintptr_t start, uintptr_t end, const char *name, char path[PATH_MAX])
{
    if (read_mapping(start, end, path) || (!name[0] && read_link(OWN_PROGRAM_LINK, path)))
        return;
    file_absolute_path(name[0] ? name : (const char *)getauxval(AT_EXECFN), path);
}

bool own_files_mapping_is_deleted(uintptr_t start, uintptr_t end, char marked_path[PATH_MAX])
{
    if (read_mapping(start, end, marked_path) != LINK_DELETED)
        return false;
    marked_path[strlen(marked_path)] = DELETED_MARK[0];
    return true;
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
