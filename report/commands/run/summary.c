#include "report/commands/run/summary.h"

#include "base/compiler.h"
#include "base/setting_value.h"
#include "report/commands/run/launches.h"
#include "report/commands/run/own_files.h"
#include "report/commands/run/python_run.h"
#include "report/commands/run/records.h"
#include "report/load/paths.h"
#include "report/util/status.h"
#include "report/util/text.h"

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct summary {
    const char *name, *title;
    /* Python frees what it has kept before it exits, so only the peak shows what grew. */
    const char *python_flag;
} summaries[SUMMARY_COUNT] = {
    {RUN_CPU_NAME, "CPU hot spots", NULL},
    {RUN_HEAP_NAME, "allocation hot spots", NULL},
    {RUN_HEAP_NAME, "memory in use at the peak", "--peak_space"},
};

/* When the newest file of a profile was written, or 0 if there is none. */
static int64_t last_written_ns(const char *folder, const char *name)
{
    DIR *listing = folder ? opendir(folder) : NULL;
    int64_t newest_ns = 0;
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        if (!text_starts_with(entry->d_name, name))
            continue;
        char *path = checked_format("%s/%s", folder, entry->d_name);
        int64_t written_ns = path_modified_ns(path);
        newest_ns = written_ns > newest_ns ? written_ns : newest_ns;
        free(path);
    }
    if (listing)
        closedir(listing);
    return newest_ns;
}

/* As the library reads the setting. */
static bool samples_wall_clock(void)
{
    const char *value = getenv("CPUPROFILE_REALTIME");
    bool is_on = value != NULL;
    if (value)
        setting_value_flag(text_trim((struct text){value, strlen(value)}), &is_on);
    return is_on;
}

/* On standard error, for standard output is the command's. */
static void run_report(const path_array *arguments)
{
    pid_t reporter = fork();
    if (reporter == 0) {
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        dup2(STDERR_FILENO, STDOUT_FILENO);
        unsetenv("LD_PRELOAD");
        path_array command = {0};
        ARRAY_PUSH(&command, "hprof");
        ARRAY_PUSH(&command, "--nodecount=10");
        ARRAY_EACH (argument, arguments)
            ARRAY_PUSH(&command, *argument);
        ARRAY_PUSH(&command, NULL);
        execv("/proc/self/exe", (char *const *)command.items);
        _exit(STATUS_FAILED);
    }
    if (reporter > 0)
        waitpid(reporter, NULL, 0);
}

static void announce_command(const char *title, const path_array *arguments)
{
    char *command = checked_strdup("hprof");
    ARRAY_EACH (argument, arguments) {
        char *word = text_shell_word(*argument), *longer = checked_format("%s %s", command, word);
        free(word);
        free(command);
        command = longer;
    }
    notice("%s, from: %s", title, command);
    free(command);
}

static void announce_files(const char *title, const path_array *files)
{
    struct short_list list = {0};
    ARRAY_EACH (file, files)
        short_list_add(&list, *file);
    char *text = short_list_text(&list);
    notice("%s, from this run's part of a shared folder: %s", title, text);
    free(text);
}

/* Without a list, of all files under the path. */
static void print_hot_spots(const struct summary *summary, const char *path, bool is_python,
                            path_array own)
{
    const char *words[] = {summary->python_flag, is_python ? "--own_python" : NULL,
                           is_python ? "--lines" : NULL, own.count ? NULL : "--children",
                           own.count ? NULL : path};
    path_array arguments = {0};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (words[i])
            ARRAY_PUSH(&arguments, words[i]);
    }
    ARRAY_EACH (file, &own)
        ARRAY_PUSH(&arguments, *file);
    bool is_wall = strcmp(summary->name, RUN_CPU_NAME) == 0 && samples_wall_clock();
    const char *title = is_wall ? "wall-clock time" : summary->title;
    fputc('\n', stderr);
    if (own.count)
        announce_files(title, &own);
    else
        announce_command(title, &arguments);
    run_report(&arguments);
    free(arguments.items);
}

/* Returns whether any of the files are the run's own. */
static bool summarize(const struct summary *summary, const char *folder, const char *records,
                      bool is_shown, bool is_python)
{
    char *path = checked_format("%s/%s", folder, summary->name);
    struct run_folder listing = {0};
    struct own_files own = own_files_find(&listing, path, records);
    bool has_any = own.paths.count || !own.has_others;
    if (has_any && is_shown)
        print_hot_spots(summary, path, is_python, own.has_others ? own.paths : (path_array){0});
    free(own.paths.items);
    run_folder_free(&listing);
    free(path);
    return has_any;
}

struct summary_times summary_read_times(const char *folder)
{
    struct summary_times times = {0};
    for (size_t i = 0; i < COUNT_OF(summaries); i++) {
        times.written_ns[i] = last_written_ns(folder, summaries[i].name);
        times.has_any |= times.written_ns[i] != 0;
    }
    return times;
}

bool summary_print(const char *folder, const char *records, struct summary_times earlier,
                   bool has_crashed)
{
    bool any = false, is_python = !has_crashed && run_is_mostly_python(folder, records);
    for (size_t i = 0; i < COUNT_OF(summaries); i++) {
        int64_t written_ns = last_written_ns(folder, summaries[i].name);
        if (!written_ns || written_ns == earlier.written_ns[i])
            continue;
        bool is_shown = !has_crashed && (is_python || !summaries[i].python_flag);
        any |= summarize(&summaries[i], folder, records, is_shown, is_python);
    }
    if (!any)
        return false;
    char *word = text_shell_word(folder);
    fputc('\n', stderr);
    notice(
        "the profiles are in %s; to browse them: hprof --html --output=profile.html --children %s",
        word, word);
    free(word);
    return true;
}

static void name_once(struct key_table *lines, const char *gap, const char *binary,
                      const char *reason)
{
    enum { LINES_SHOWN = 10 };
    char *line = checked_format("%s of %s: %s", gap, path_base_name(binary), reason);
    size_t count = lines->keys.count;
    if (key_table_add(lines, line, strlen(line)) == count && count < LINES_SHOWN)
        notice("%s", line);
    free(line);
}

static void name_unprofiled(const char *binary, const char *reason, void *lines)
{
    name_once(lines, "no profile", binary, reason);
}

static void name_if_stopped(enum run_event event, const char *id, const char *binary, void *lines)
{
    (void)id;
    if (event == RUN_EVENT_STOPPED)
        name_once(
            lines, "no leak check", binary,
            "a signal ended a process of it; check one while it runs: hprof dump --leaks PID");
}

void summary_name_gaps(const char *records)
{
    struct key_table lines = {0};
    launches_each_unseen(records, name_unprofiled, &lines);
    records_each_event(records, name_if_stopped, &lines);
    key_table_free(&lines);
}

static void note_if_leaked(enum run_event event, const char *id, const char *binary, void *names)
{
    (void)id;
    if (event == RUN_EVENT_LEAKED)
        key_table_intern(names, path_base_name(binary));
}

void summary_name_leakers(const char *folder, const char *records)
{
    struct key_table names = {0};
    records_each_event(records, note_if_leaked, &names);
    struct short_list list = {0};
    ARRAY_EACH (name, &names.keys)
        short_list_add(&list, name->bytes);
    char *text = short_list_text(&list), *word = text_shell_word(folder);
    if (list.count && last_written_ns(folder, RUN_HEAP_NAME))
        notice("leaks were found in %s; to list them: hprof --leaks --children %s", text, word);
    else if (list.count)
        notice("leaks were found in %s", text);
    free(text);
    free(word);
    key_table_free(&names);
}
