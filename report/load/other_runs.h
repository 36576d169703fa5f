/* Tells which files under a name are of another run, so that no sum takes them in. */
#pragma once

#include "report/load/run_files.h"

/* Sets `is_of_other_run` among the files of one kind. `named` is the file that the user gave, or
 * NULL for a prefix. A file that cannot be read is not marked. */
void other_runs_mark(run_file_array *files, bool is_heap, const char *named);
