/* Writes a file so that it appears whole or not at all: under a temporary name, then by rename.
 * A path that is no regular file, such as /dev/null or a pipe, is written in place.
 * Safe in signal handlers; keeps errno and does not allocate. A failure prints its own message,
 * once per cause, so callers need not. */
#pragma once

#include "base/os/descriptor.h"

#include <limits.h>
#include <stdbool.h>

/* Too large for a small stack. */
struct output_file {
    int descriptor;
    struct file_identity identity;
    int error; /* whoever writes to the descriptor puts a failure here, as -errno */
    char path[PATH_MAX];
    char temporary_path[PATH_MAX]; /* empty when writing in place */
};

/* After true, end with output_file_commit or output_file_discard. */
bool output_file_open(struct output_file *file, const char *path);

/* False if anything failed; an earlier file at that path is then unharmed. */
bool output_file_commit(struct output_file *file);
void output_file_discard(struct output_file *file);

/* Whether a file could be written there, judged without writing one. Always says why not. */
bool output_file_check(const char *path);
/* For a fault that a parent process has reported: neither this nor later writes repeat it. */
void output_file_check_quietly(const char *path);

/* Whether the path exists and is no regular file. */
bool output_file_is_special(const char *path);
bool output_file_is_regular(const char *path);
