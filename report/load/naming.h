/* Gives the locations of profiles their functions, files and lines, and functions their names. */
#pragma once

#include "report/cli/options.h"
#include "report/load/input.h"

/* Reads each binary once for all the profiles. Says on stderr which binaries were of no use.
 * The program may be NULL. */
void sources_name(const struct source *const *sources, size_t count, const char *program,
                  const struct options *options);

/* Whether both know inlined frames and lines, or lack them, for the same code. */
bool profiles_equally_detailed(const struct profile *a, const struct profile *b);
