/* Finds the files that the processes of a run have written under one name. */
#pragma once

#include "report/util/file.h"
#include "report/util/key_table.h"

typedef ARRAY(const char *) path_array;

/* A file named STEM[.rank-N | .slurmid-N][_PID[-REPEAT]][.NNNN.heap | .NNNN.cpu]. */
struct run_file {
    const char *path;
    int64_t rank, pid, repeat, number; /* All but `repeat` are negative where they are absent. */
    bool is_heap;
    bool is_of_other_run; /* See other_runs.h. */
};

typedef ARRAY(struct run_file) run_file_array;

/* Starts as all zero, and keeps the latest listing. */
struct run_folder {
    const char *path;
    path_array entries;     /* Sorted. */
    struct key_table names; /* Owns the strings, also of the files that were found. */
};

/* In order of kind, process and number. */
run_file_array run_files_find(struct run_folder *folder, const char *stem);
void run_folder_free(struct run_folder *folder);

bool run_file_is_childs(const struct run_file *file);
bool run_file_is_same_series(const struct run_file *a, const struct run_file *b);
bool run_file_is_newest(const run_file_array *files, const struct run_file *file);

/* For gperftools' PREFIX.0007.heap and jemalloc's PREFIX.7.i5.heap: returns the length of PREFIX
 * and sets the number. Returns 0 for other names. */
size_t path_split_dump_name(const char *path, int64_t *number);
