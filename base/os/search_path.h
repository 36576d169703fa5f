/* Looks for a command along PATH, as execvp does. It does not allocate. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* glibc's, where PATH is not set. */
#define DEFAULT_SEARCH_PATH "/bin:/usr/bin"

static inline bool search_path_find(const char *name, bool (*can_run)(const char *path),
                                    char path[PATH_MAX])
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
