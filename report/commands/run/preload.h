/* What `hprof run` needs to know of LD_PRELOAD: where the library is, and which programs defeat it.
 */
#pragma once

#include "report/util/error.h"

/* Sets the environment so that programs started from now on load libhprof.so. */
bool preload_library(struct error *error);

/* The file that execvp would run, or NULL. The caller frees it. */
char *find_command(const char *command);

/* Why the library cannot get into this command and what to do instead, or NULL if it can. */
const char *preload_obstacle(const char *command);
