/* Where this process's code and command line came from. Without /proc the answers are poorer.
 * Safe in signal handlers; keeps errno. */
#pragma once

#include "base/own_array.h"

#include <limits.h>
#include <stdint.h>

/* Opens the running program even after its file was replaced. */
#define OWN_PROGRAM_LINK "/proc/self/exe"
#define OWN_DESCRIPTORS_FOLDER "/proc/self/fd"
#define OWN_STDERR_LINK "/proc/self/fd/2"

/* These go through the calling thread, since the main one may have ended. */
#define OWN_MAPS_PATH "/proc/thread-self/maps"
#define OWN_MEMORY_PATH "/proc/thread-self/mem"

/* The absolute path of the file with exactly this mapping, which was opened as `name`: a relative
 * path, or an empty one for the program. */
void own_files_mapped_path(uintptr_t start, uintptr_t end, const char *name, char path[PATH_MAX]);

/* Whether that file was removed or replaced. If so, gives its path with DELETED_MARK. */
bool own_files_mapping_is_deleted(uintptr_t start, uintptr_t end, char marked_path[PATH_MAX]);

/* Appends the arguments, joined by spaces and ended by a zero. False when out of memory. */
bool own_files_command_line(struct own_array *text);
