#include "sampler/python/module_name.h"

#include "base/numbers.h"
#include "base/os/files.h"

#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#define FROZEN "<frozen "
#define PACKAGE_FILE "/__init__.py"

static bool skip_suffix(const char *start, const char **end, const char *suffix)
{
    size_t length = strlen(suffix);
    bool matches = (size_t)(*end - start) > length && memcmp(*end - length, suffix, length) == 0;
    *end -= matches ? length : 0;
    return matches;
}

/* Whether the path up to here is where Python keeps installed packages or its own. */
static bool is_import_root(const char *file, const char *end)
{
    if (skip_suffix(file, &end, "/site-packages") || skip_suffix(file, &end, "/dist-packages"))
        return true;
    while (end > file && end[-1] >= '0' && end[-1] <= '9')
        end--;
    return skip_suffix(file, &end, "/python3.");
}

static bool is_package(const char *file, const char *folder_end)
{
    enum { MOST_FOLDER_BYTES = 256 };
    char path[MOST_FOLDER_BYTES + sizeof PACKAGE_FILE];
    if (folder_end == file || folder_end - file > MOST_FOLDER_BYTES)
        return false;
    memcpy(mempcpy(path, file, (size_t)(folder_end - file)), PACKAGE_FILE, sizeof PACKAGE_FILE);
    return file_access(path, F_OK) == 0;
}

/* Many packages have a module of the same name, as Django's applications have their views. */
static const char *start_of_packages(const char *file, const char *start)
{
    while (start > file && is_package(file, start - 1)) {
        const char *slash = memrchr(file, '/', (size_t)(start - 1 - file));
        const char *folder = slash ? slash + 1 : file;
        if (folder[0] == '.' || folder[0] == '/')
            break;
        start = folder;
    }
    return start;
}

/* Outside an import root, only the last part of the path and its packages belong to the name. */
static const char *start_of_name(const char *file, const char *end)
{
    const char *last_part = NULL;
    for (const char *at = end; at > file; at--) {
        if (at[-1] != '/')
            continue;
        if (is_import_root(file, at - 1))
            return at;
        last_part = last_part ? last_part : at;
    }
    return last_part ? start_of_packages(file, last_part) : file;
}

size_t python_module_name(const char *file, char *name, size_t capacity)
{
    const char *start = file, *end = file + strlen(file);
    if (strncmp(file, FROZEN, strlen(FROZEN)) == 0 && skip_suffix(file, &end, ">")) {
        start += strlen(FROZEN);
    } else {
        if (!skip_suffix(file, &end, PACKAGE_FILE))
            skip_suffix(file, &end, ".py");
        start = start_of_name(file, end);
    }
    size_t length = size_min((size_t)(end - start), capacity - 1);
    for (size_t i = 0; i < length; i++)
        name[i] = start[i] == '/' ? '.' : start[i];
    return length;
}
