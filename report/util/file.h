/* What a path leads to. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returns 0 for a missing file. */
int64_t path_modified_ns(const char *path);
bool path_is_regular(const char *path);
bool path_is_program(const char *path);
bool paths_name_same_file(const char *path, const char *other);

/* Tries each tail of the path under each of the folders, which colons separate, longest first; then
 * the path itself. Returns NULL if none is a readable file. The caller frees the result. */
char *path_find_source(const char *path, const char *folders);
