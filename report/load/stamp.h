/* What a file's stamp, in its gzip header, and its lock tell of the process that wrote it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether the process meant to write more after this file, and no longer holds it. */
bool stamp_lacks_ending(const char *newest_path);

/* 0 if the file has no stamp. An exec changes neither. */
uint64_t stamp_run_of(const char *path);
uint64_t stamp_writer_of(const char *path);
