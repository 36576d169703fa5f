/* Finds the binary that an exec would run. Safe in signal handlers and vfork children; keeps errno.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

struct program_name {
    const char *text;
    bool is_searched; /* along PATH, if it has no slash */
    bool has_folder;  /* a relative name starts at this descriptor, and an empty one means it */
    int folder;
};

/* Whether the working folder may decide which file it means. */
bool program_name_is_relative(struct program_name name);

/* Gives its path as /proc/self/exe will. False for a script, and where the exec would fail. */
bool program_file_find(struct program_name name, char binary[PATH_MAX]);

/* Whether it, or its interpreter, is known to be static or to run in the loader's secure mode. */
bool program_file_ignores_preloads(struct program_name name);
