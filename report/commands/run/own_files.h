/* Picks out one `hprof run`'s files in a folder that other runs write to as well. */
#pragma once

#include "report/load/run_files.h"

/* Empty if all files of this name are the run's, or none. Otherwise its CPU profiles, or the newest
 * dump of each of its processes. The caller frees the array; the folder owns the paths. */
path_array own_files_among_others(struct run_folder *folder, const char *stem, const char *records);
