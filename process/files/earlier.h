/* Moves an earlier run's files to hprof-earlier/NAME.TIME.ENDING/ beside them, and keeps
 * HPROF_KEEP_RUNS such folders for each name and ending. Safe in signal handlers, on a side stack.
 */
#pragma once

#include "process/files/family.h"

/* Moves the members that are not of the name's own run. None may be live. Returns 0 or -errno. */
int earlier_move_aside(const struct family *family, const struct family_name *name);
