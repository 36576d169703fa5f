/* Reads a file into own memory. Safe in signal handlers; keeps errno. */
#pragma once

#include "base/own_array.h"

/* Both replace the array's contents, and put a zero after them that `bytes` does not count.
 * They return 0 or -errno, which is -EFBIG past the limit. */
int whole_file_read(const char *path, size_t limit_bytes, struct own_array *text);
int whole_file_read_descriptor(int descriptor, size_t limit_bytes, struct own_array *text);

/* The number after the key, or `otherwise`. */
size_t whole_file_number(const char *folder, const char *name, const char *key, size_t otherwise);
