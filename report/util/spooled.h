/* The profiles inside a spool (base/spool_format.h) count as files of the spool's folder. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct spooled_file {
    const char *folder, *spool_name, *name;
    int64_t offset, written_ns;
};

typedef void spooled_visitor(const char *name, void *context);

/* Makes the files of a spool known for good. The folder is empty or ends in a slash, and the
 * visitor may be NULL. False, with errno set, if the spool cannot be opened. */
bool spooled_add(const char *folder, const char *spool_name, spooled_visitor *visit, void *context);

/* NULL unless spooled_add has met that path. */
const struct spooled_file *spooled_find(const char *path);

/* Returns the file's bytes for the caller to free, or NULL. */
void *spooled_read(const char *path, size_t most_bytes, size_t *bytes);
