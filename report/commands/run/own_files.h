/* Picks out one `hprof run`'s files in a folder that other runs write to as well. */
#pragma once

#include "report/load/run_files.h"

struct own_files {
    path_array paths; /* The CPU profiles, or each process's newest dump. The caller frees it. */
    bool has_others;
};

/* The folder owns the paths. */
struct own_files own_files_find(struct run_folder *folder, const char *stem, const char *records);
