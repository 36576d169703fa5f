/* From the words on the command line to files: prefixes, children and numbered dumps. */
#pragma once

#include "report/load/run_files.h"
#include "report/util/error.h"
#include "report/util/file.h"
#include "report/util/key_table.h"

/* What `hprof run` calls the profiles in its folder. */
#define RUN_CPU_NAME "cpu.prof"
#define RUN_HEAP_NAME "heap"

struct path_list {
    path_array profiles;
    path_array children;  /* Their files, where they are not among the profiles. */
    path_array strangers; /* Named like those, but of another run. */
    bool has_strange_ranks;
    /* Of the series that a prefix stands for: the newest files, and oldest ones that follow a gap.
     */
    struct key_table newest, after_gap;
    struct key_table older; /* The dumps that only `all_dumps` has brought in. */

    struct key_table cpu_stems, heap_stems; /* Those whose children were looked for. */
    struct run_folder folder;
    struct key_table names; /* Owns the strings. */
};

struct path_request {
    bool children;  /* Take the files of child processes too. */
    bool all_dumps; /* A prefix means all of its dumps, not just the newest. */
    bool heap_only; /* A run's folder means only its heap dumps. */
};

bool path_list_add(struct path_list *list, const char *word, struct path_request request,
                   struct error *error);
/* The numbered files of this name in the runs that were moved aside, if there are any. */
void path_list_add_earlier_runs(struct path_list *list, const char *prefix,
                                struct path_request request);
/* Call after the last word, so that a child's file that was also named counts once. */
void path_list_resolve_children(struct path_list *list, bool take);
void path_list_free(struct path_list *list);
