#include "report/commands/dump.h"

#include "base/os/reserved_signal.h"
#include "base/tool_protocol.h"
#include "report/util/error.h"
#include "report/util/memory.h"
#include "report/util/text.h"

#include <errno.h>
#include <getopt.h>
#include <glob.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

enum {
    DEFAULT_TIMEOUT_SECONDS = 10,
    MS_PER_SECOND = 1000,
    BUSY_TRIES = 1000,
    BUSY_PAUSE_US = 10000
};

static const char usage[] =
    "Usage: hprof dump [--leaks] [--timeout=SECONDS] PID\n"
    "Makes a process that runs under hprof write its profiles now, and prints their names.\n"
    "The PID of `hprof run` stands for its command's.\n\n"
    "  --leaks            check for leaks instead; the exit status is 1 if there are any\n"
    "  --timeout=SECONDS  how long to wait for the process to begin its answer (10)\n";

struct dump {
    pid_t pid;
    int timeout_seconds;
    bool checks_leaks;
    bool wants_help;
};

static bool parse_positive(const char *text, const char *meaning, int max, int *number)
{
    char *end;
    long value = strtol(text, &end, 10);
    if (value < 1 || value > max || end[strspn(end, " \t\r\n")]) {
        notice("'%s' is not %s", text, meaning);
        return false;
    }
    *number = (int)value;
    return true;
}

static bool parse_arguments(int argc, char **argv, struct dump *dump)
{
    static const struct option options[] = {
        {"leaks", no_argument, NULL, 'l'},
        {"timeout", required_argument, NULL, 't'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    argv[0] = "hprof dump";
    for (int option; (option = getopt_long_only(argc, argv, "", options, NULL)) != -1;) {
        if (option == '?' ||
            (option == 't' && !parse_positive(optarg, "a number of seconds",
                                              INT_MAX / MS_PER_SECOND, &dump->timeout_seconds)))
            return false;
        dump->checks_leaks |= option == 'l';
        dump->wants_help |= option == 'h';
    }
    return dump->wants_help || (optind == argc - 1 &&
                                parse_positive(argv[optind], "a process ID", INT_MAX, &dump->pid));
}

/* What follows the text on the first line that holds it. Sets errno to 0 if none does. */
static char *find_in_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    char *line = NULL, *found = NULL;
    for (size_t capacity = 0; !found && getline(&line, &capacity, file) > 0;) {
        const char *start = strstr(line, text);
        found = start ? checked_strdup(start + strlen(text)) : NULL;
    }
    free(line);
    fclose(file);
    errno = 0;
    return found;
}

/* A main thread that has ended shows no mappings, so another is asked too. */
static char *find_in_proc(pid_t pid, const char *name, const char *text)
{
    enum { THREADS_ASKED = 3 };
    char *pattern = checked_format("/proc/%d/task/*/%s", pid, name), *found = NULL;
    glob_t paths = {0};
    glob(pattern, GLOB_NOSORT, NULL, &paths);
    int failure = ENOENT;
    for (size_t i = 0; i < paths.gl_pathc && i < THREADS_ASKED && !found; i++) {
        found = find_in_file(paths.gl_pathv[i], text);
        failure = errno == ENOENT ? failure : errno;
    }
    globfree(&paths);
    free(pattern);
    errno = failure;
    return found;
}

/* After `hprof run -- COMMAND &`, the shell knows the tool's PID and not the command's. */
static pid_t past_hprof_run(pid_t pid)
{
    char *link = checked_format("/proc/%d/exe", pid);
    char *program = realpath(link, NULL), *tool = realpath("/proc/self/exe", NULL);
    char *children =
        program && tool && strcmp(program, tool) == 0 ? find_in_proc(pid, "children", "") : NULL;
    pid_t command = children ? (pid_t)strtol(children, NULL, 10) : 0;
    free(children);
    free(tool);
    free(program);
    free(link);
    return command > 0 ? command : pid;
}

static bool has_library(pid_t pid, struct error *error)
{
    char *mapping = find_in_proc(pid, "maps", "/libhprof.so");
    bool found = mapping;
    if (!found && errno == ENOENT)
        error_format(error, "there is no process %d", pid);
    else if (!found && errno)
        error_format(error, "cannot examine process %d: %s; try as its user, or as root", pid,
                     strerror(errno));
    else if (!found)
        error_format(error,
                     "process %d does not run hprof; start it with LD_PRELOAD=libhprof.so "
                     "and HEAPPROFILE or CPUPROFILE",
                     pid);
    free(mapping);
    return found;
}

static bool fail_without_profiler(pid_t pid, struct error *error)
{
    return FAIL(error,
                "process %d has hprof loaded, but runs no profiler; start it with "
                "HEAPPROFILE or CPUPROFILE",
                pid);
}

/* Without a handler, the signal would kill the process. */
static bool is_listening(pid_t pid, struct error *error)
{
    char *mask = find_in_proc(pid, "status", "SigCgt:\t");
    bool listens = mask && (strtoull(mask, NULL, 16) >> (RESERVED_SIGNAL - 1) & 1);
    free(mask);
    return listens || fail_without_profiler(pid, error);
}

static int listen_for_answers(union dump_request *request, struct error *error)
{
    struct sockaddr_un address;
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener >= 0 && getrandom(&request->socket_number, sizeof request->socket_number, 0) > 0) {
        socklen_t length = dump_socket_address(&address, request->socket_number);
        if (!bind(listener, (struct sockaddr *)&address, length) && !listen(listener, SOMAXCONN))
            return listener;
    }
    error_format(error, "cannot open a socket for the answer: %s", strerror(errno));
    if (listener >= 0)
        close(listener);
    return -1;
}

/* Anyone may connect to the socket, so the caller's identity is checked. */
static FILE *accept_answer(int listener, const struct dump *dump)
{
    struct pollfd waiting = {.fd = listener, .events = POLLIN};
    while (poll(&waiting, 1, dump->timeout_seconds * MS_PER_SECOND) > 0) {
        int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (connection < 0)
            break;
        struct ucred peer = {0};
        getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
        if (peer.pid == dump->pid)
            return fdopen(connection, "r");
        close(connection);
    }
    return NULL;
}

static void print_lines(FILE *out, char *text)
{
    for (char *line; (line = strsep(&text, "\n")) && (text || line[0]);) {
        text_print(out, line);
        fputc('\n', out);
    }
}

/* Prints what the process says. Returns its last reply, or 0 if it broke off. */
static int read_answer(FILE *answer)
{
    char *piece = NULL;
    size_t capacity = 0;
    int outcome = 0;
    while (!outcome && getdelim(&piece, &capacity, '\0', answer) > 0) {
        print_lines(stderr, piece);
        if (getdelim(&piece, &capacity, '\0', answer) <= 0)
            break;
        if (piece[0] == REPLY_FILE)
            print_lines(stdout, piece + 1);
        else
            outcome = (unsigned char)piece[0];
    }
    free(piece);
    return outcome;
}

static bool ask(const struct dump *dump, union dump_request request, int listener, int *outcome,
                struct error *error)
{
    if (!has_library(dump->pid, error) || !is_listening(dump->pid, error))
        return false;
    if (sigqueue(dump->pid, RESERVED_SIGNAL, (union sigval){.sival_ptr = request.signal_value}))
        return FAIL(error, "cannot signal process %d: %s", dump->pid, strerror(errno));
    FILE *answer = accept_answer(listener, dump);
    if (!answer)
        return FAIL(error,
                    "process %d did not answer in %d s. It may be stopped, out of descriptors "
                    "or in another network namespace; look for its files all the same",
                    dump->pid, dump->timeout_seconds);
    *outcome = read_answer(answer);
    fclose(answer);
    return true;
}

static bool explain(int outcome, pid_t pid, struct error *error)
{
    switch (outcome) {
    case REPLY_DONE:
    case REPLY_LEAKS:
        return true;
    case REPLY_NO_PROFILER:
        return fail_without_profiler(pid, error);
    case REPLY_BUSY:
        return FAIL(error, "process %d stayed busy; try again", pid);
    case REPLY_FAILED:
        return FAIL(
            error, "process %d could not do it; the cause is above, or on its standard error", pid);
    default:
        return FAIL(error, "process %d ended before it had answered", pid);
    }
}

int command_dump(int argc, char **argv)
{
    struct dump dump = {.timeout_seconds = DEFAULT_TIMEOUT_SECONDS};
    bool parsed = parse_arguments(argc, argv, &dump);
    if (!parsed || dump.wants_help) {
        fputs(usage, parsed ? stdout : stderr);
        return parsed ? STATUS_OK : STATUS_FAILED;
    }
    dump.pid = past_hprof_run(dump.pid);
    struct error error;
    union dump_request request = {.magic = DUMP_REQUEST_MAGIC,
                                  .wants_leak_check = dump.checks_leaks};
    int listener = listen_for_answers(&request, &error), outcome = REPLY_BUSY;
    bool succeeded = listener >= 0;
    for (int tries = 0; succeeded && outcome == REPLY_BUSY && tries < BUSY_TRIES; tries++) {
        usleep(tries ? BUSY_PAUSE_US : 0);
        succeeded = ask(&dump, request, listener, &outcome, &error);
    }
    if (listener >= 0)
        close(listener);
    if (succeeded && explain(outcome, dump.pid, &error))
        return outcome == REPLY_LEAKS ? STATUS_OVER_THRESHOLD : STATUS_OK;
    notice("%s", error.message);
    return STATUS_FAILED;
}
