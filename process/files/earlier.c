#include "process/files/earlier.h"

#include "base/numbers.h"
#include "base/os/files.h"
#include "base/os/folder.h"
#include "base/os/os.h"
#include "base/settings.h"
#include "base/sort.h"
#include "process/files/spool.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MAX_RUNS_A_SECOND = 1000, RUN_TIME_BYTES = sizeof "20261229-213227-000" };

/* Each has its own bound, so that no run pushes out one that ended worse. */
enum ending { ENDED, CHILD_CRASHED, CRASHED };
static const char *const ending_names[] = {"ended", "child-crashed", "crashed"};

struct shelf {
    char folder[PATH_MAX];
    char label[NAME_MAX + 1]; /* the name and its kind */
    enum ending ending;
    struct own_array times; /* of the runs that are there, RUN_TIME_BYTES each */
};

static bool is_earlier(const struct family_member *member, const struct family_name *name)
{
    /* A file that mktemp has made for the profile is simply replaced. */
    bool is_placeholder = member->stamp.is_empty && name->numbering == NUMBERING_NONE;
    return member->stamp.run != name->run && !is_placeholder;
}

static bool run_path(char path[PATH_MAX], const struct shelf *shelf, const char *time,
                     const char *file)
{
    return snprintf(path, PATH_MAX, "%s/%s.%s.%s/%s", shelf->folder, shelf->label, time,
                    ending_names[shelf->ending], file) < PATH_MAX;
}

static bool note_run(int folder, const char *name, void *context)
{
    (void)folder;
    struct shelf *shelf = context;
    size_t length = strlen(shelf->label);
    const char *ending = ending_names[shelf->ending];
    if (strlen(name) != length + 1 + RUN_TIME_BYTES + strlen(ending) ||
        strncmp(name, shelf->label, length) != 0 || name[length] != '.' ||
        strspn(name + length + 1, "0123456789-") != RUN_TIME_BYTES - 1 ||
        strcmp(name + length + 1 + RUN_TIME_BYTES, ending) != 0)
        return true;
    char time[RUN_TIME_BYTES] = "";
    memcpy(time, name + length + 1, RUN_TIME_BYTES - 1);
    return own_array_append(&shelf->times, time, sizeof time);
}

static int compare_times(const void *left, const void *right)
{
    return strcmp(left, right);
}

static bool remove_entry(int folder, const char *name, void *unused)
{
    (void)unused;
    file_remove_in(folder, name);
    return true;
}

/* Makes room for one more, whose time may lie before theirs if the clock was set back. */
static void remove_oldest(struct shelf *shelf, const char *kept_time)
{
    size_t count = shelf->times.bytes / RUN_TIME_BYTES;
    for (size_t i = 0; i < count && count - i >= (size_t)settings.earlier_runs_kept; i++) {
        char path[PATH_MAX];
        const char *time = shelf->times.data + i * RUN_TIME_BYTES;
        if (!strcmp(time, kept_time) || !run_path(path, shelf, time, ""))
            continue;
        *strrchr(path, '/') = '\0';
        if (folder_each_past_no_link(path, remove_entry, NULL) == 0)
            file_remove_folder(path);
    }
}

/* Runs that end in one second are counted, from after the last that is there. */
static void choose_time(const struct shelf *shelf, int64_t last_ns, char time[RUN_TIME_BYTES])
{
    char second[NAME_TIME_BYTES];
    name_format_time(second, last_ns);
    const char *newest =
        shelf->times.bytes ? shelf->times.data + shelf->times.bytes - RUN_TIME_BYTES : "";
    unsigned count = 0;
    do
        snprintf(time, RUN_TIME_BYTES, "%.15s-%03u", second, count);
    while (!strncmp(time, newest, strlen(second)) && strcmp(time, newest) <= 0 &&
           ++count < MAX_RUNS_A_SECOND);
}

static bool find_shelf(struct shelf *shelf, const struct family_name *name)
{
    char stem[PATH_MAX];
    name_make_stem(stem, name->pattern, (struct name_tag){0}, name->run_start_ns);
    const char *slash = strrchr(stem, '/'), *last = slash ? slash + 1 : stem;
    /* A CPU profile and a heap prefix may have one name. */
    snprintf(shelf->label, sizeof shelf->label, "%.200s.%s", last,
             name->numbering == NUMBERING_HEAP ? "heap" : "cpu");
    int length = snprintf(shelf->folder, PATH_MAX, "%.*s" EARLIER_FOLDER, (int)(last - stem), stem);
    /* In /tmp, or after a run under sudo, the usual one is another user's. */
    if (length < PATH_MAX && file_access(shelf->folder, W_OK) == -EACCES)
        length +=
            snprintf(shelf->folder + length, (size_t)(PATH_MAX - length), "-%u", os_user_id());
    return length < PATH_MAX;
}

/* A file that is not there is no failure. */
static int move_file(const char *from, const struct shelf *shelf, const char *time)
{
    char to[PATH_MAX];
    const char *slash = strrchr(from, '/');
    if (!run_path(to, shelf, time, slash ? slash + 1 : from))
        return -ENAMETOOLONG;
    int error = file_rename_to_new(from, to);
    return error == -ENOENT ? 0 : error;
}

static int move_members(const struct family *family, const struct family_name *name,
                        const struct shelf *shelf, const char *time)
{
    char from[PATH_MAX], to[PATH_MAX];
    int error = run_path(to, shelf, time, "") ? file_make_folders(to) : -ENAMETOOLONG;
    for (size_t i = 0; !error && i < family->count; i++) {
        const struct family_member *member = &family->members[i];
        if (!is_earlier(member, name) || !family_path(from, name, member->tag, member->number))
            continue;
        error = move_file(from, shelf, time);
        for (size_t k = 0; family_holders_path(from, name, member->tag, k); k++)
            move_file(from, shelf, time);
    }
    if (!error && spool_path(from, name))
        move_file(from, shelf, time);
    if (error && run_path(to, shelf, time, "") && file_remove_folder(to) == 0)
        file_remove_folder(shelf->folder);
    return error;
}

int earlier_move_aside(const struct family *family, const struct family_name *name)
{
    struct shelf shelf = {.ending = ENDED};
    int64_t last_ns = -1;
    for (size_t i = 0; i < family->count; i++) {
        const struct family_member *member = &family->members[i];
        if (!is_earlier(member, name))
            continue;
        enum ending ending = member->stamp.state == STAMP_ENDED ? ENDED
                             : member->tag.pid                  ? CHILD_CRASHED
                                                                : CRASHED;
        shelf.ending = ending > shelf.ending ? ending : shelf.ending;
        last_ns = member->stamp.modified_ns > last_ns ? member->stamp.modified_ns : last_ns;
    }
    if (last_ns < 0 || !find_shelf(&shelf, name))
        return 0;
    if (shelf.ending == ENDED && spool_has_crash(name))
        shelf.ending = CHILD_CRASHED;
    folder_each(shelf.folder, note_run, &shelf);
    sort_in_place(shelf.times.data, shelf.times.bytes / RUN_TIME_BYTES, RUN_TIME_BYTES,
                  compare_times);
    char time[RUN_TIME_BYTES];
    choose_time(&shelf, last_ns, time);
    /* What cannot be moved stays, and this run then takes another name. */
    int error = move_members(family, name, &shelf, time);
    if (!error)
        remove_oldest(&shelf, time);
    own_array_free(&shelf.times);
    return error;
}
