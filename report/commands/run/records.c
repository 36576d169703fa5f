#include "report/commands/run/records.h"

#include "base/tool_protocol.h"
#include "report/cli/parse.h"
#include "report/print/print.h"
#include "report/util/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A process that changes its user must still get in. So anyone may write to the inner folder, but
 * only those who have the environment know its name, since the outer one cannot be listed. */
enum {
    OUTER_MODE = S_IRWXU | S_IXGRP | S_IXOTH,
    INNER_MODE = OUTER_MODE | S_IWGRP | S_IWOTH,
    CRASHES_SHOWN = 3,
};

static char *make_folder_in(const char *parent, mode_t mode)
{
    char *pattern = checked_format("%s/hprof-XXXXXX", parent);
    char *folder = mkdtemp(pattern) && chmod(pattern, mode) == 0 ? realpath(pattern, NULL) : NULL;
    free(pattern);
    return folder;
}

static bool make_file(const char *folder, const char *name)
{
    char *path = path_within(folder, name);
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    free(path);
    if (file < 0)
        return false;
    bool is_open_to_all = fchmod(file, DEFFILEMODE) == 0;
    close(file);
    return is_open_to_all;
}

static bool is_closed_to_others(const char *folder)
{
    char *path = realpath(folder, NULL);
    bool is_closed = false;
    struct stat status;
    for (char *at = path; at && at[1]; at = dirname(at))
        is_closed |= stat(at, &status) == 0 && !(status.st_mode & S_IXOTH);
    free(path);
    return is_closed;
}

char *records_open(bool wants_verdicts, struct error *error)
{
    const char *place = getenv("TMPDIR") ?: P_tmpdir;
    /* A process that changes its user must still reach it, or its leaks would go unseen. */
    char *outer =
        !geteuid() && is_closed_to_others(place) ? make_folder_in(P_tmpdir, OUTER_MODE) : NULL;
    if (!outer)
        outer = make_folder_in(place, OUTER_MODE);
    if (!outer)
        outer = make_folder_in(".", OUTER_MODE);
    char *folder = outer ? make_folder_in(outer, INNER_MODE) : NULL;
    free(outer);
    if (folder && make_file(folder, RUN_EVENTS_NAME) &&
        (!wants_verdicts || make_file(folder, RUN_WANTS_VERDICTS_NAME))) {
        setenv(RUN_FOLDER_VARIABLE, folder, true);
        return folder;
    }
    error_format(error, "cannot make a temporary folder: %s; name a place in TMPDIR",
                 strerror(errno));
    records_close(folder);
    return NULL;
}

void records_close(char *folder)
{
    if (!folder)
        return;
    record_list files = records_list(folder, "");
    ARRAY_EACH (file, &files)
        unlink(*file);
    record_list_free(&files);
    rmdir(folder);
    rmdir(dirname(folder));
    free(folder);
}

void records_each_event(const char *folder, event_visitor *visit, void *context)
{
    char *path = path_within(folder, RUN_EVENTS_NAME), *entry = NULL;
    FILE *events = fopen(path, "re");
    for (size_t capacity = 0; events && getdelim(&entry, &capacity, '\0', events) >= 0;) {
        char *binary = entry;
        enum run_event event = (enum run_event)strsep(&binary, " ")[0];
        const char *id = strsep(&binary, " ");
        if (binary)
            visit(event, id, binary, context);
    }
    if (events)
        fclose(events);
    free(entry);
    free(path);
}

/* A length of 0 stands for all that follows. */
static bool is_locked(const char *folder, off_t start, off_t length)
{
    char *path = path_within(folder, RUN_EVENTS_NAME);
    int events = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    if (events < 0)
        return false;
    struct flock lock = {.l_type = F_WRLCK, .l_start = start, .l_len = length};
    bool is_held = fcntl(events, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(events);
    return is_held;
}

bool records_show_life(const char *folder, const char *id)
{
    return is_locked(folder, strtoll(id, NULL, 10), 1);
}

void records_await_stragglers(const char *folder)
{
    enum { STEP_US = 10000, STEPS = 50 };
    for (int step = 0; step < STEPS && is_locked(folder, 0, 0); step++)
        usleep(STEP_US);
}

record_list records_list(const char *folder, const char *suffix)
{
    record_list list = {0};
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, versionsort);
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.' && text_ends_with(entries[i]->d_name, suffix))
            ARRAY_PUSH(&list, path_within(folder, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return list;
}

void record_list_free(record_list *list)
{
    ARRAY_EACH (path, list)
        free(*path);
    free(list->items);
}

static void print_crash(const struct subject *subject)
{
    const struct profile *profile = subject->now.source->profile;
    int64_t number = 0;
    profile_number_fact(profile, "signal", &number, 1);
    notice("%s (pid %s) crashed with SIG%s (%s), at:", profile_fact(profile, "command") ?: "?",
           profile_fact(profile, "pid") ?: "?", sigabbrev_np((int)number) ?: "?",
           strsignal((int)number));
    struct view *view =
        subject_view(subject, (struct view_shape){.granularity = BY_LINE, .column_count = 1});
    ARRAY_EACH (trace, &view->traces)
        print_numbered_frames(stderr, view, trace);
    view_free(view);
}

size_t records_print_crashes(const char *folder)
{
    record_list crashes = records_list(folder, RUN_CRASH_SUFFIX);
    size_t count = crashes.count;
    for (size_t i = 0; i < count && i < CRASHES_SHOWN; i++) {
        struct options options;
        struct report report = {0};
        struct error error;
        if (options_parse(&options, 2, (char *[]){"hprof", crashes.items[i], NULL}, &error) &&
            report_prepare(&report, &options, &error))
            print_crash(report.subjects.items);
        else
            notice("a process crashed, and could not save its stack");
        report_free(&report);
        options_free(&options);
    }
    if (count > CRASHES_SHOWN)
        notice("%zu more processes crashed", count - CRASHES_SHOWN);
    record_list_free(&crashes);
    return count;
}
