#include "report/load/window.h"

#include "report/read/read.h"

#include <stdlib.h>
#include <string.h>

struct dated_file {
    const char *path;
    struct time_span span;
    bool is_checkpoint;
};

typedef ARRAY(struct dated_file) dated_files;

static bool read_dates(dated_files *files, const path_array *paths, struct error *error)
{
    ARRAY_EACH (path, paths) {
        if (!path_is_regular(*path))
            return FAIL(error, "%s: --since and --until need regular files", *path);
        struct profile *profile = profile_read_file(*path, error);
        if (!profile)
            return false;
        int64_t start_ns = profile->time_ns, end_ns = value_add(start_ns, profile->duration_ns);
        bool is_interval = !profile_is_heap(profile) || profile_fact(profile, "resets");
        ARRAY_PUSH(files, (struct dated_file){*path,
                                              {is_interval ? start_ns : end_ns, end_ns},
                                              profile_has_reason(profile, "checkpoint")});
        profile_free(profile);
        if (start_ns <= 0)
            return FAIL(error, "%s: holds no time, which --since and --until need", *path);
    }
    return true;
}

static void widen(struct time_span *span, struct time_span part)
{
    span->since_ns = part.since_ns < span->since_ns ? part.since_ns : span->since_ns;
    span->until_ns = part.until_ns > span->until_ns ? part.until_ns : span->until_ns;
}

/* Narrows the window to the time that the kept files cover. */
static bool keep_within(struct time_span *window, bool skips_checkpoints, const dated_files *files,
                        path_array *paths, struct error *error)
{
    struct time_span all = {INT64_MAX, 0}, kept = all;
    paths->count = 0;
    ARRAY_EACH (file, files) {
        widen(&all, file->span);
        int64_t middle_ns = file->span.since_ns / 2 + file->span.until_ns / 2;
        if (middle_ns < window->since_ns || middle_ns >= window->until_ns ||
            (skips_checkpoints && file->is_checkpoint))
            continue;
        widen(&kept, file->span);
        ARRAY_PUSH(paths, file->path);
    }
    *window = kept;
    return paths->count || FAIL(error, "no %sinterval lies in that time; the files cover %s to %s",
                                skips_checkpoints ? "finished " : "",
                                moment_text(all.since_ns).text, moment_text(all.until_ns).text);
}

static bool share_a_file(const path_array *paths, const path_array *others)
{
    ARRAY_EACH (path, paths)
        if (paths_name_same_file(*path, others->items[0]))
            return true;
    return false;
}

static bool select_base(struct time_span window, bool skips_checkpoints, path_array *paths,
                        struct error *error)
{
    dated_files files = {0};
    bool ok = read_dates(&files, paths, error) &&
              keep_within(&window, skips_checkpoints, &files, paths, error);
    if (!ok)
        error_name_subject(error, "the base");
    free(files.items);
    return ok;
}

bool window_select(struct time_span window, path_array *paths, path_array *base_paths,
                   struct error *error)
{
    if (!window_is_set(window))
        return true;
    /* The interval under way is shorter than the others, and would tilt a comparison. */
    bool compares_with_past = base_paths->count && share_a_file(paths, base_paths);
    struct time_span covered = window;
    dated_files files = {0};
    bool ok = read_dates(&files, paths, error) &&
              keep_within(&covered, compares_with_past, &files, paths, error);
    free(files.items);
    if (!ok || (base_paths->count <= 1 && !compares_with_past))
        return ok;
    if (compares_with_past) {
        /* Dumps that are no intervals may cover no time at all: take whatever came before. */
        int64_t length_ns = covered.until_ns - covered.since_ns;
        window =
            (struct time_span){length_ns ? covered.since_ns - length_ns : 0, covered.since_ns - 1};
    }
    return select_base(window, compares_with_past, base_paths, error);
}
