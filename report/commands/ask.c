#include "report/commands/ask.h"

#include "base/numbers.h"
#include "report/commands/request.h"
#include "report/util/memory.h"
#include "report/util/text.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_OWN_OPTIONS = 2 };

struct command {
    char *name;
    enum request_kind kind;
    const char *usage;
    struct option options[MAX_OWN_OPTIONS];
};

static const char common_usage[] =
    "  --timeout=SECONDS  how long to wait for the process to begin its answer (10)\n\n"
    "The PID of `hprof run` stands for its command's.\n";

static bool parse_path(const char *option, char path[PATH_MAX])
{
    if (optarg[0] && memccpy(path, optarg, '\0', PATH_MAX))
        return true;
    notice("the path after --%s is %s", option, optarg[0] ? "too long" : "empty");
    return false;
}

static bool parse_option(int option, struct request *request, bool *wants_help)
{
    switch (option) {
    case 'c':
        return parse_path("cpu", request->form.cpu_path);
    case 'p':
        return parse_path("heap", request->form.heap_path);
    case 'l':
        request->form.kind = REQUEST_LEAKS;
        return true;
    case 't':
        return request_parse_timeout(optarg, request);
    default:
        return *wants_help = option == 'h';
    }
}

static bool parse_arguments(const struct command *command, int argc, char **argv,
                            struct request *request, bool *wants_help)
{
    const struct option options[] = {
        {"timeout", required_argument, NULL, 't'},
        {"help", no_argument, NULL, 'h'},
        command->options[0],
        command->options[1],
        {0},
    };
    argv[0] = command->name;
    for (int option; (option = getopt_long_only(argc, argv, "", options, NULL)) != -1;) {
        if (!parse_option(option, request, wants_help))
            return false;
    }
    return *wants_help || (optind == argc - 1 && request_parse_pid(argv[optind], request));
}

/* In the name, % stands before a letter that the process replaces. */
static bool anchor_path(char path[PATH_MAX], const char *folder)
{
    if (!path[0] || path[0] == '/')
        return true;
    char whole[PATH_MAX];
    size_t used = 0;
    for (; *folder && used < PATH_MAX - 2; folder++) {
        whole[used++] = *folder;
        if (*folder == '%')
            whole[used++] = '%';
    }
    if ((size_t)snprintf(whole + used, PATH_MAX - used, "/%s", path) >= PATH_MAX - used) {
        notice("%s: the path is too long", path);
        return false;
    }
    memcpy(path, whole, PATH_MAX);
    return true;
}

/* Whether an absolute path means the same file to the process as to the tool. */
static bool is_shared(pid_t pid, const char *path)
{
    char *through_root = checked_format("/proc/%d/root%s", pid, path);
    struct stat theirs, ours;
    bool is_same = !stat(through_root, &theirs) && !stat(path, &ours) &&
                   ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
    free(through_root);
    return is_same;
}

/* Relative names start in the tool's folder or, if the process cannot see that, in its own. */
static bool complete_names(struct request *request)
{
    struct request_form *form = &request->form;
    if (!form->cpu_path[0] && !form->heap_path[0]) {
        strcpy(form->cpu_path, "cpu.prof");
        strcpy(form->heap_path, "heap");
    }
    char folder[PATH_MAX];
    return !getcwd(folder, sizeof folder) || !is_shared(request->pid, folder) ||
           (anchor_path(form->cpu_path, folder) && anchor_path(form->heap_path, folder));
}

/* Prints the path by which the tool's user reaches the file. */
static void print_path(pid_t pid, const char *path)
{
    if (!path[0])
        return;
    char *through_root = checked_format("/proc/%d/root%s", pid, path);
    bool differs = access(through_root, F_OK) == 0 && !is_shared(pid, path);
    text_print(stdout, differs ? through_root : path);
    putchar('\n');
    free(through_root);
}

static int ask(const struct command *command, int argc, char **argv)
{
    struct request request = {.timeout_seconds = REQUEST_DEFAULT_TIMEOUT_SECONDS,
                              .form.kind = command->kind};
    bool wants_help = false;
    bool parsed = parse_arguments(command, argc, argv, &request, &wants_help);
    if (!parsed || wants_help) {
        fprintf(parsed ? stdout : stderr, "%s%s", command->usage, common_usage);
        return parsed ? STATUS_OK : STATUS_FAILED;
    }
    if (command->kind == REQUEST_START && !complete_names(&request))
        return STATUS_FAILED;
    struct error error;
    bool succeeded = request_send(&request, &error);
    if (succeeded || command->kind != REQUEST_START) {
        print_path(request.pid, request.form.cpu_path);
        print_path(request.pid, request.form.heap_path);
    }
    if (!succeeded) {
        notice("%s", error.message);
        return STATUS_FAILED;
    }
    if (command->kind == REQUEST_TRIM)
        printf("Process %d gave back %" PRIu64 " bytes (%.1f MiB)\n", request.pid,
               request.form.released_bytes, (double)request.form.released_bytes / MIB);
    return request.form.outcome == OUTCOME_LEAKS ? STATUS_OVER_THRESHOLD : STATUS_OK;
}

int command_dump(int argc, char **argv)
{
    static const struct command command = {
        "hprof dump",
        REQUEST_DUMP,
        "Usage: hprof dump [--leaks] [--timeout=SECONDS] PID\n"
        "Makes a process that runs under hprof write its profiles now, and prints their names.\n\n"
        "  --leaks            check for leaks instead; the exit status is 1 if there are any\n",
        {{"leaks", no_argument, NULL, 'l'}},
    };
    return ask(&command, argc, argv);
}

int command_start(int argc, char **argv)
{
    static const struct command command = {
        "hprof start",
        REQUEST_START,
        "Usage: hprof start [--cpu=PATH] [--heap=PREFIX] [--timeout=SECONDS] PID\n"
        "Starts profilers in a process that has the library, and prints the files' names.\n"
        "With neither flag it starts both, as --cpu=cpu.prof --heap=heap.\n\n"
        "  --cpu=PATH         start the CPU profiler\n"
        "  --heap=PREFIX      start the heap profiler, which sees what is allocated from now on\n",
        {{"cpu", required_argument, NULL, 'c'}, {"heap", required_argument, NULL, 'p'}},
    };
    return ask(&command, argc, argv);
}

int command_stop(int argc, char **argv)
{
    static const struct command command = {
        .name = "hprof stop",
        .kind = REQUEST_STOP,
        .usage = "Usage: hprof stop [--timeout=SECONDS] PID\n"
                 "Makes a process write its profiles and stop its profilers, and prints the "
                 "files' names.\n\n",
    };
    return ask(&command, argc, argv);
}

int command_trim(int argc, char **argv)
{
    static const struct command command = {
        .name = "hprof trim",
        .kind = REQUEST_TRIM,
        .usage = "Usage: hprof trim [--timeout=SECONDS] PID\n"
                 "Makes a process that has the library give its free memory back to the system, "
                 "and says how much.\n\n",
    };
    return ask(&command, argc, argv);
}
