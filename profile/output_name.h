/* Numbered series of files: PREFIX.0001.heap upwards, and likewise PREFIX.0001.cpu.
 * Safe in signal handlers, given a side stack's room; keeps errno and does not allocate. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#define HEAP_SUFFIX ".heap"
#define CPU_SUFFIX ".cpu"
/* A profile's gzip header has this comment, followed by the ID of the process that wrote it. */
#define WRITER_COMMENT "hprof pid="

/* A prefix that is a device or a pipe, such as /dev/null, is itself the name of every file. */
void output_name_numbered(char path[PATH_MAX], const char *prefix, unsigned number,
                          const char *suffix);

/* The highest number in the folder, or 0. */
unsigned output_name_last_number(const char *prefix, const char *suffix);

/* Removes all files of the series but those with the highest `kept` numbers. */
void output_name_keep_newest(const char *prefix, const char *suffix, unsigned kept);

/* Removes the heap dumps that an earlier run and its children wrote under this prefix. */
void output_name_remove_old_dumps(const char *prefix);
