#include "report/commands/run/own_files.h"

#include "base/run_id.h"
#include "report/load/stamp.h"

#include <stdlib.h>

static bool is_own(const char *path, const char *records)
{
    uint64_t run = stamp_run_of(path);
    return !run || run == run_id_of_records(records);
}

struct own_files own_files_find(struct run_folder *folder, const char *stem, const char *records)
{
    run_file_array files = run_files_find(folder, stem);
    path_array own = {0};
    bool has_others = false;
    if (path_is_regular(stem) && is_own(stem, records))
        ARRAY_PUSH(&own, stem);
    else
        has_others = path_is_regular(stem);
    /* Ranks come last. Those on other machines may know nothing of the run that launched them. */
    bool is_launcher = own.count > 0;
    ARRAY_EACH (file, &files) {
        if (file->is_heap && !run_file_is_newest(&files, file))
            continue;
        if ((file->rank >= 0 && is_launcher) || is_own(file->path, records)) {
            ARRAY_PUSH(&own, file->path);
            is_launcher |= file->rank < 0;
        } else {
            has_others = true;
        }
    }
    free(files.items);
    return (struct own_files){own, has_others};
}
