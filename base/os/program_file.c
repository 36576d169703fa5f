#include "base/os/program_file.h"

#include "base/os/file_reading.h"
#include "base/os/files.h"
#include "base/os/own_files.h"
#include "base/os/search_path.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool can_run(const char *path)
{
    struct file_status status;
    return file_status_at(path, &status) == 0 && status.type == S_IFREG &&
           file_access(path, X_OK) == 0;
}

static bool is_relative(const char *path)
{
    return path[0] != '/';
}

static bool is_relative_or_runs(const char *path)
{
    return is_relative(path) || can_run(path);
}

bool program_name_is_relative(struct program_name name)
{
    char path[PATH_MAX];
    if (!name.is_searched || strchr(name.text, '/'))
        return is_relative(name.text);
    return search_path_find(name.text, is_relative_or_runs, path) && is_relative(path);
}

static bool locate(struct program_name name, char path[PATH_MAX])
{
    if (name.is_searched && !strchr(name.text, '/'))
        return search_path_find(name.text, can_run, path);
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
