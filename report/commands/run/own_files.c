#include "report/commands/run/own_files.h"

#include "base/run_id.h"
#include "report/load/stamp.h"

#include <stdlib.h>

/* A process that got only some of the variables, or a rank on another machine, may know nothing of
 * the `hprof run` above it. So only the files of another `hprof run` are surely not ours. */
static void add_file(struct own_files *own, const char *path, const char *records)
{
    uint64_t run = stamp_run_of(path);
    if (records && run & RUN_ID_OF_TOOL && run != run_id_of_records(records))
        own->has_others = true;
    else
        ARRAY_PUSH(&own->paths, path);
}

struct own_files own_files_find(struct run_folder *folder, const char *stem, const char *records)
{
    struct own_files own = {0};
    if (path_is_regular(stem))
        add_file(&own, stem, records);
    run_file_array files = run_files_find(folder, stem);
    ARRAY_EACH (file, &files) {
        if (!file->is_heap || run_file_is_newest(&files, file))
            add_file(&own, file->path, records);
    }
    free(files.items);
    return own;
}
