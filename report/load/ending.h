/* What a file's stamp, in its gzip header, and its lock tell of the process that wrote it. */
#pragma once

#include <stdbool.h>

/* Whether the process meant to write more after this file, and no longer holds it. */
bool ending_is_missing(const char *newest_path);
