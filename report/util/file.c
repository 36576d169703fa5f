#include "report/util/file.h"

#include "base/numbers.h"
#include "report/util/memory.h"
#include "report/util/spooled.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SOURCE_MAX_BYTES (64 * MIB)

int64_t path_modified_ns(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return spooled_find(path) ? spooled_find(path)->written_ns : 0;
    return status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec;
}

bool path_is_regular(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? S_ISREG(status.st_mode) : spooled_find(path) != NULL;
}

bool path_is_program(const char *path)
{
    /* Reading from a pipe would take bytes that the profile's reader needs. */
    FILE *file = path_is_regular(path) ? fopen(path, "rbe") : NULL;
    if (!file)
        return false;
    char magic[SELFMAG];
    bool is_elf = fread(magic, SELFMAG, 1, file) == 1 && memcmp(magic, ELFMAG, SELFMAG) == 0;
    fclose(file);
    return is_elf;
}

bool paths_name_same_file(const char *path, const char *other)
{
    struct stat a, b;
    return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static bool may_be_source(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
           (size_t)status.st_size <= SOURCE_MAX_BYTES && access(path, R_OK) == 0;
}

char *path_find_source(const char *path, const char *folders)
{
    while (folders && *folders) {
        int length = (int)strcspn(folders, ":");
        for (const char *tail = path; *tail; tail = strchrnul(tail + 1, '/')) {
            char *candidate = checked_format("%.*s/%s", length, folders, tail);
            if (may_be_source(candidate))
                return candidate;
            free(candidate);
        }
        folders += length + (folders[length] == ':');
    }
    return may_be_source(path) ? checked_strdup(path) : NULL;
}
