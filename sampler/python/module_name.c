#include "sampler/python/module_name.h"

#include "base/numbers.h"

#include <stdbool.h>
#include <string.h>

#define FROZEN "<frozen "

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

/* Outside an import root, only the last part of the path is sure to belong to the name. */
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
    return last_part ? last_part : file;
}

size_t python_module_name(const char *file, char *name, size_t capacity)
{
    const char *start = file, *end = file + strlen(file);
    if (strncmp(file, FROZEN, strlen(FROZEN)) == 0 && skip_suffix(file, &end, ">")) {
        start += strlen(FROZEN);
    } else {
        if (!skip_suffix(file, &end, "/__init__.py"))
            skip_suffix(file, &end, ".py");
        start = start_of_name(file, end);
    }
    size_t length = size_min((size_t)(end - start), capacity - 1);
    for (size_t i = 0; i < length; i++)
        name[i] = start[i] == '/' ? '.' : start[i];
    return length;
}
