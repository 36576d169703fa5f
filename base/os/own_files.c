#include "base/os/own_files.h"

#include "base/os/descriptor.h"
#include "base/os/files.h"
#include "base/os/os.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>

static bool read_link(const char *link, char path[PATH_MAX])
{
    static const char deleted[] = " (deleted)";
    long length = OS_CALL(SYS_readlinkat, AT_FDCWD, link, path, PATH_MAX - 1);
    if (length <= 0)
        return false;
    path[length] = '\0';
    long suffix = length - (long)strlen(deleted);
    if (suffix > 0 && strcmp(path + suffix, deleted) == 0)
        path[suffix] = '\0';
    return true;
}

void own_files_mapped_path(uintptr_t start, uintptr_t end, const char *name, char path[PATH_MAX])
{
    char link[sizeof "/proc/self/map_files/0123456789abcdef-0123456789abcdef"];
    snprintf(link, sizeof link, "/proc/self/map_files/%" PRIxPTR "-%" PRIxPTR, start, end);
    if (read_link(link, path) || (!name[0] && read_link(OWN_PROGRAM_LINK, path)))
        return;
    file_absolute_path(name[0] ? name : (const char *)getauxval(AT_EXECFN), path);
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
