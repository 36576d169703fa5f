#include "report/commands/run.h"

#include "base/tool_protocol.h"
#include "report/commands/run/child.h"
#include "report/commands/run/own_programs.h"
#include "report/commands/run/preload.h"
#include "report/commands/run/python_run.h"
#include "report/commands/run/records.h"
#include "report/commands/run/summary.h"
#include "report/commands/run/verdict.h"
#include "report/load/paths.h"
#include "report/util/file.h"
#include "report/util/memory.h"
#include "report/util/text.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const char usage[] =
    "Usage: hprof run [--output=FOLDER] [--exact] [--leaks] -- COMMAND [ARGUMENT...]\n"
    "Runs the command under both profilers, and prints a summary on standard error.\n\n"
    "  --output=FOLDER  where the profiles go; by default a new folder, hprof-COMMAND-XXXXXX\n"
    "  --exact          record every allocation, so that heap totals have no sampling noise\n"
    "  --leaks          check the project's own programs, and fail if any leaks, if any\n"
    "                   could not be checked, or if none ran\n"
    "  --allow-unchecked  with --leaks, pass although some could not be checked\n";

struct run {
    char **command;
    const char *output;
    bool checks_leaks, allows_unchecked, is_exact, wants_help;

    char *profiles; /* The folder, or NULL if none are wanted. */
    char *records;
    char *user_programs;
    struct fallback fallback;
};

static bool parse_arguments(int argc, char **argv, struct run *run)
{
    static const struct option options[] = {
        {"output", required_argument, NULL, 'o'},
        {"leaks", no_argument, NULL, 'l'},
        {"allow-unchecked", no_argument, NULL, 'a'},
        {"exact", no_argument, NULL, 'e'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    argv[0] = "hprof run";
    for (int option; (option = getopt_long_only(argc, argv, "+", options, NULL)) != -1;) {
        if (option == '?')
            return false;
        run->output = option == 'o' ? optarg : run->output;
        run->checks_leaks |= option == 'l';
        run->allows_unchecked |= option == 'a';
        run->is_exact |= option == 'e';
        run->wants_help |= option == 'h';
    }
    run->command = argv + optind;
    return run->wants_help || run->command[0];
}

static char *make_new_folder(const char *parent, const char *command)
{
    char *folder = checked_format("%s/hprof-%.64s-XXXXXX", parent, path_base_name(command));
    if (mkdtemp(folder))
        return folder;
    free(folder);
    return NULL;
}

static bool is_writable_folder(const char *path)
{
    char *inside = checked_format("%s/.", path);
    bool is_writable = access(inside, W_OK) == 0;
    free(inside);
    return is_writable;
}

static char *make_folder(const struct run *run, struct error *error)
{
    char *folder = NULL;
    if (!run->output) {
        folder = make_new_folder(".", run->command[0]);
        if (!folder)
            folder = make_new_folder(getenv("TMPDIR") ?: P_tmpdir, run->command[0]);
    } else if ((!mkdir(run->output, ACCESSPERMS) || errno == EEXIST) &&
               is_writable_folder(run->output)) {
        folder = checked_format("%s%s", run->output[0] == '-' ? "./" : "", run->output);
    }
    if (!folder)
        error_format(error, "cannot make the folder %s: %s; name another with --output",
                     run->output ? run->output : "for the profiles", strerror(errno));
    return folder;
}

static void set_path(const char *variable, const char *folder, const char *name)
{
    char *path = checked_format("%s/%s", folder, name);
    setenv(variable, path, true);
    free(path);
}

/* The folder exists, so its name is shorter than PATH_MAX. */
static void name_profiles(const char *folder)
{
    char pattern[2 * PATH_MAX];
    name_pattern_of_path(pattern, sizeof pattern, folder);
    set_path(RUN_OUTPUT_VARIABLE, pattern, "");
    set_path("CPUPROFILE", pattern, RUN_CPU_NAME);
    set_path("HEAPPROFILE", pattern, RUN_HEAP_NAME);
}

/* Each process reads the file for itself, and test runners change their folder. */
static void anchor_suppressions(void)
{
    char *path = realpath(getenv("HEAP_CHECK_SUPPRESSIONS") ?: "", NULL);
    if (path)
        setenv("HEAP_CHECK_SUPPRESSIONS", path, true);
    free(path);
}

static void take_user_programs(struct run *run)
{
    const char *programs = getenv("HPROF_PROGRAM") ?: "";
    if (!*programs)
        return;
    run->user_programs = checked_strdup(programs);
    char *list = own_programs_resolve(programs);
    setenv("HPROF_PROGRAM", list, true);
    free(list);
}

static void prepare_leak_check(struct run *run)
{
    const char *mode = getenv("HEAPCHECK") ?: "";
    if (strcasecmp(mode, "strict") != 0 && strcasecmp(mode, "draconian") != 0)
        setenv("HEAPCHECK", "normal", true);
    /* Stacks that a process left out would be missing from the sums. */
    setenv("HEAP_CHECK_MAX_LEAKS", "1000", false);
    if (run->user_programs)
        return;
    run->fallback = own_programs_fallback(run->command);
    char *list = own_programs_list(run->fallback.binary);
    setenv("HPROF_PROGRAM", list, true);
    free(list);
}

static bool prepare(struct run *run, struct error *error)
{
    unsetenv(RUN_OUTPUT_VARIABLE);
    if (!run->checks_leaks || run->output || run->is_exact) {
        run->profiles = make_folder(run, error);
        if (!run->profiles)
            return false;
        name_profiles(run->profiles);
    }
    if (run->is_exact)
        setenv("HEAP_PROFILE_SAMPLE_INTERVAL", "1", true);
    take_user_programs(run);
    if (run->checks_leaks)
        prepare_leak_check(run);
    anchor_suppressions();
    run_choose_python_allocators(run->command);
    /* The command begins a run of its own, even if this tool is part of another. */
    unsetenv(CPU_OWNER_VARIABLE);
    unsetenv(HEAP_OWNER_VARIABLE);
    unsetenv(RUN_FOLDER_VARIABLE);
    /* Without records, profiles lack only the stack of a crash. */
    run->records = records_open(run->checks_leaks, error);
    return (run->records || !run->checks_leaks) && preload_library(error);
}

/* Returns whether the command itself crashed, or a process of it did and it then failed. */
static bool explain_ending(const struct run *run, int status)
{
    bool has_stack = status && run->records && records_print_crashes(run->records);
    bool has_crashed = WIFSIGNALED(status) && run_signal_is_crash(WTERMSIG(status));
    if (WIFSIGNALED(status) && !(has_crashed && has_stack))
        notice("%s %s SIG%s (%s)", run->command[0], has_crashed ? "crashed with" : "was ended by",
               sigabbrev_np(WTERMSIG(status)) ?: "RT", strsignal(WTERMSIG(status)));
    return has_crashed || has_stack;
}

static int leak_exit_status(void)
{
    const char *text = getenv("HEAP_CHECK_EXIT_STATUS") ?: "";
    char *end;
    long status = strtol(text, &end, 10);
    return end != text && status >= 0 && status <= UINT8_MAX ? (int)status : 1;
}

/* A failure of the command's own keeps its status. */
static int add_verdict(const struct run *run, int status, bool leaves_orphans)
{
    enum verdict verdict = verdict_print(run->records, run->fallback, run->user_programs,
                                         run->allows_unchecked, leaves_orphans);
    if (status || verdict == VERDICT_CLEAN)
        return status;
    return W_EXITCODE(verdict == VERDICT_LEAKS ? leak_exit_status() : STATUS_FAILED, 0);
}

/* A gate that follows must not take an earlier run's profiles for this one's. */
static int explain_no_profile(const struct run *run, int status, bool has_earlier,
                              bool is_explained)
{
    if (has_earlier || !is_explained)
        notice("%s left no profile in %s%s", run->command[0], run->profiles,
               has_earlier ? "; those there are of an earlier run" : "");
    return !status && (has_earlier || run->is_exact) ? W_EXITCODE(STATUS_FAILED, 0) : status;
}

static int run_and_summarize(const struct run *run)
{
    const char *obstacle = preload_obstacle(run->command[0]);
    if (obstacle)
        notice("%s %s. It runs without profiling.", run->command[0], obstacle);
    struct summary_times earlier = summary_read_times(run->profiles);
    bool leaves_orphans = false;
    int status = child_run(run->command, run->checks_leaks ? &leaves_orphans : NULL);
    signal(SIGPIPE, SIG_IGN);
    if (run->records && !run->checks_leaks)
        records_await_stragglers(run->records);
    bool has_crashed = explain_ending(run, status);
    if (run->profiles && !summary_print(run->profiles, run->records, earlier, has_crashed))
        status = explain_no_profile(run, status, earlier.has_any,
                                    obstacle || child_never_started(status));
    if (run->checks_leaks)
        return add_verdict(run, status, leaves_orphans);
    if (run->records) {
        summary_name_gaps(run->records);
        summary_name_leakers(run->profiles, run->records);
    }
    return status;
}

int command_run(int argc, char **argv)
{
    struct run run = {0};
    bool parsed = parse_arguments(argc, argv, &run);
    if (!parsed || run.wants_help) {
        fputs(usage, parsed ? stdout : stderr);
        return parsed ? STATUS_OK : STATUS_FAILED;
    }
    struct error error;
    int status = W_EXITCODE(STATUS_FAILED, 0);
    if (prepare(&run, &error))
        status = run_and_summarize(&run);
    else
        notice("%s", error.message);
    if (run.profiles && !run.output)
        rmdir(run.profiles); /* succeeds only if it is empty */
    records_close(run.records);
    free(run.profiles);
    free(run.user_programs);
    free(run.fallback.binary);
    return exit_like_child(status);
}
