#include "base/os/program_file.h"

#include "base/os/file_reading.h"
#include "base/os/files.h"
#include "base/os/own_files.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* glibc's, where PATH is not set. */
#define DEFAULT_SEARCH_PATH "/bin:/usr/bin"

static bool can_run(const char *path)
{
    struct file_status status;
    return file_status_at(path, &status) == 0 && status.type == S_IFREG &&
           file_access(path, X_OK) == 0;
}

static bool search(const char *name, char path[PATH_MAX])
{
    for (const char *folder = getenv("PATH") ?: DEFAULT_SEARCH_PATH;; folder++) {
        int length = (int)strcspn(folder, ":");
        if (snprintf(path, PATH_MAX, "%.*s%s%s", length, folder, length ? "/" : "", name) <
                PATH_MAX &&
            can_run(path))
            return true;
        folder += length;
        if (!*folder)
            return false;
    }
}

static bool locate(struct program_name name, char path[PATH_MAX])
{
    if (name.is_searched && !strchr(name.text, '/'))
        return search(name.text, path);
    if (name.has_folder && name.text[0] != '/')
        snprintf(path, PATH_MAX, OWN_DESCRIPTORS_FOLDER "/%d%s%s", name.folder,
                 name.text[0] ? "/" : "", name.text);
    else
        snprintf(path, PATH_MAX, "%s", name.text);
    return can_run(path);
}

bool program_file_find(struct program_name name, char binary[PATH_MAX])
{
    char path[PATH_MAX], magic[SELFMAG];
    int file = locate(name, path) ? descriptor_open(path, O_RDONLY) : -1;
    if (file < 0)
        return false;
    snprintf(path, sizeof path, OWN_DESCRIPTORS_FOLDER "/%d", file);
    bool is_binary = file_read_at(file, 0, magic, SELFMAG) == SELFMAG &&
                     !memcmp(magic, ELFMAG, SELFMAG) && file_read_link(path, binary) > 0;
    descriptor_close(file);
    return is_binary;
}
