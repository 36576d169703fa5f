/* Reads parts of files, and tells whether a file has changed. Safe in signal handlers; keeps errno.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* All zero where there is no file. */
struct file_version {
    uint64_t inode;
    int64_t bytes;
    int64_t modified_ns;
};

struct file_version file_version_at(const char *path);
struct file_version file_version_of(int descriptor);

/* Returns how many bytes there were: 0 at the end, and after an error. */
size_t file_read_at(int descriptor, uint64_t offset, void *data, size_t bytes);
