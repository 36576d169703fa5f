#include "process/files/stem.h"

#include "base/os/files.h"
#include "base/os/os.h"
#include "process/identity.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

static bool is_special(const char *path)
{
    int type = file_type_at(path);
    return type > 0 && type != S_IFREG && type != S_IFDIR;
}

/* Nothing may be created beside /dev/stdout, and one pipe cannot carry two profiles. */
static bool is_device(const char *pattern)
{
    return (starts_with(pattern, "/dev/") || starts_with(pattern, "/proc/")) &&
           (starts_with(pattern, "/dev/std") || is_special(pattern));
}

void stem_take_tag(struct series *series, struct name_tag tag)
{
    series->tag = tag;
    series->number = 1;
    name_make_stem(series->stem, series->name.pattern, tag, series->name.run_start_ns);
    if (tag.pid && is_device(series->name.pattern))
        series->stem[0] = '\0';
    series->is_in_place = !tag.pid && is_special(series->stem);
}

struct name_tag stem_tag_after(struct name_tag tag)
{
    enum { FIRST_REPEAT = 2 };
    struct name_tag next = {.pid = (unsigned)os_process_id()};
    if (tag.pid)
        next.repeat = tag.repeat ? tag.repeat + 1 : FIRST_REPEAT;
    return next;
}

void stem_take_next_tag(struct series *series)
{
    stem_take_tag(series, stem_tag_after(series->tag));
}

void stem_begin_files(struct series *series, bool has_pid)
{
    series->is_settled = series->is_unfinished = series->is_kept = false;
    series->main.newest[0] = series->ahead.newest[0] = '\0';
    stem_take_tag(series, (struct name_tag){.pid = has_pid ? (unsigned)os_process_id() : 0});
}

unsigned stem_next_number(const struct series *series, const struct series_output *output)
{
    return series->number + (output == &series->ahead);
}

void stem_next_path(const struct series *series, const struct series_output *output,
                    char path[PATH_MAX])
{
    name_make_path(path, series->stem,
                   series->is_in_place ? NUMBERING_NONE : series->name.numbering,
                   stem_next_number(series, output));
}

int stem_folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

void stem_find_folder(const struct series *series, char folder[PATH_MAX])
{
    snprintf(folder, PATH_MAX, "%.*s.", stem_folder_length(series->stem), series->stem);
}

/* Before an exec, this process had the same token or, without /proc, at least the same PID. */
bool stem_is_own(const struct series *series, const struct stamp *stamp)
{
    return stamp->process == identity_token() ||
           (!series->tag.pid && !stamp->is_live && stamp->run == series->name.run &&
            stamp->pid == (unsigned)os_process_id());
}
