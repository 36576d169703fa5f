#include "report/commands/holders.h"

#include "base/frame_protocol.h"
#include "base/holders_protocol.h"
#include "report/commands/request.h"
#include "report/holders/output.h"
#include "report/model/encode.h"
#include "report/read/read.h"
#include "report/util/file.h"
#include "report/util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_FRACTION 0.005

static const char usage[] =
    "Usage: hprof holders [--output=FILE] [--nodefraction=F] [--timeout=SECONDS] PID | FILE\n"
    "Prints who holds the heap of a process that has the library: the paths from its variables to "
    "its blocks.\n"
    "In place of the PID it takes a holders profile, or a .graph file that the library has "
    "left.\n\n"
    "  --output=FILE      also write a profile whose stacks are those paths\n"
    "  --nodefraction=F   print only holders of at least this fraction of the heap (0.005)\n"
    "  --timeout=SECONDS  how long to wait for the process to begin its answer (10)\n";

struct arguments {
    const char *output, *path;
    double least_fraction;
    struct request request;
    bool wants_help;
};

static bool parse_fraction(double *fraction)
{
    char *end;
    *fraction = strtod(optarg, &end);
    if (end > optarg && !*end && *fraction >= 0 && *fraction <= 1)
        return true;
    notice("'%s' is not a fraction from 0 to 1", optarg);
    return false;
}

static bool parse_option(int option, struct arguments *arguments)
{
    switch (option) {
    case 'o':
        arguments->output = optarg;
        return true;
    case 'n':
        return parse_fraction(&arguments->least_fraction);
    case 't':
        return request_parse_timeout(optarg, &arguments->request);
    default:
        return arguments->wants_help = option == 'h';
    }
}

static bool parse_arguments(int argc, char **argv, struct arguments *arguments)
{
    static const struct option options[] = {
        {"output", required_argument, NULL, 'o'},
        {"nodefraction", required_argument, NULL, 'n'},
        {"timeout", required_argument, NULL, 't'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    argv[0] = "hprof holders";
    for (int option; (option = getopt_long_only(argc, argv, "", options, NULL)) != -1;) {
        if (!parse_option(option, arguments))
            return false;
    }
    if (arguments->wants_help || optind != argc - 1)
        return arguments->wants_help;
    if (argv[optind][strspn(argv[optind], DIGITS " \t\r\n")])
        arguments->path = argv[optind];
    return arguments->path || request_parse_pid(argv[optind], &arguments->request);
}

static ssize_t read_from_file(void *file, void *buffer, size_t bytes)
{
    return read(*(int *)file, buffer, bytes);
}

static bool read_graph(const char *path, struct holders *holders, struct error *error)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return FAIL(error, "%s: %s", path, strerror(errno));
    bool is_read = holders_read(holders, (struct graph_source){read_from_file, &file},
                                &(struct symbolizer_options){0}, error);
    close(file);
    if (!is_read)
        error_name_subject(error, path);
    return is_read;
}

static bool read_file(const char *path, struct holders *holders, struct error *error)
{
    if (text_ends_with(path, HOLDERS_GRAPH_SUFFIX))
        return read_graph(path, holders, error);
    struct profile *profile = profile_read_file(path, error);
    if (!profile)
        return false;
    bool is_holders = profile_is_holders(profile);
    if (is_holders)
        holders_from_profile(holders, profile);
    profile_free(profile);
    return is_holders ||
           FAIL(error, "%s is no holders profile; hprof holders PID writes one", path);
}

struct reading {
    const struct request *request;
    struct holders *holders;
    struct error error;
    bool is_read;
};

static ssize_t read_from_process(void *answer, void *buffer, size_t bytes)
{
    return request_read_data(answer, buffer, bytes);
}

/* Runs while the process still walks its heap. */
static void take_graph(struct request_answer *answer, void *context)
{
    struct reading *reading = context;
    /* The process may be in a container. */
    char *root = checked_format("/proc/%d/root", reading->request->pid);
    reading->is_read =
        holders_read(reading->holders, (struct graph_source){read_from_process, answer},
                     &(struct symbolizer_options){.search_path = root}, &reading->error);
    reading->holders->process_id = reading->request->pid;
    free(root);
}

static bool ask_process(struct request request, struct holders *holders, struct error *error)
{
    struct reading reading = {.request = &request, .holders = holders};
    error_format(&reading.error, "process %d sent no graph", request.pid);
    request.take_data = take_graph;
    request.context = &reading;
    if (!request_send(&request, error))
        return false;
    *error = reading.error;
    return reading.is_read;
}

static bool write_bytes(const char *path, const char *mode, const void *bytes, size_t size)
{
    FILE *out = fopen(path, mode);
    bool is_written = out && fwrite(bytes, 1, size, out) == size;
    return out && fclose(out) == 0 && is_written;
}

/* A failure leaves an earlier file as it was. */
static bool write_profile(const char *path, const struct holders *holders, struct error *error)
{
    if (path_is_program(path))
        return FAIL(error, "%s: --output would overwrite a program", path);
    struct profile *profile = holders_profile(holders);
    size_t size;
    void *bytes = profile_encode(profile, &size, error);
    profile_free(profile);
    if (!bytes)
        return false;
    struct stat status;
    char *temporary = checked_format("%s.%d.tmp", path, getpid());
    bool is_written =
        lstat(path, &status) == 0 && !S_ISREG(status.st_mode)
            ? write_bytes(path, "we", bytes, size)
            : write_bytes(temporary, "wxe", bytes, size) && rename(temporary, path) == 0;
    if (!is_written) {
        error_format(error, "cannot write %s: %s", path, strerror(errno));
        unlink(temporary);
    }
    free(temporary);
    free(bytes);
    return is_written;
}

int command_holders(int argc, char **argv)
{
    struct arguments arguments = {
        .least_fraction = DEFAULT_FRACTION,
        .request = {.timeout_seconds = REQUEST_DEFAULT_TIMEOUT_SECONDS,
                    .form.kind = REQUEST_HOLDERS},
    };
    bool parsed = parse_arguments(argc, argv, &arguments);
    if (!parsed || arguments.wants_help) {
        fputs(usage, parsed ? stdout : stderr);
        return parsed ? STATUS_OK : STATUS_FAILED;
    }
    struct holders holders = {0};
    struct error error;
    bool succeeded = arguments.path ? read_file(arguments.path, &holders, &error)
                                    : ask_process(arguments.request, &holders, &error);
    /* First, since a reader such as `head` may end the printing. */
    bool is_saved =
        succeeded && (!arguments.output || write_profile(arguments.output, &holders, &error));
    if (succeeded)
        holders_print(stdout, &holders, arguments.least_fraction);
    holders_free(&holders);
    if (is_saved && fflush(stdout) == 0)
        return STATUS_OK;
    notice("%s", is_saved ? "cannot write to standard output" : error.message);
    return STATUS_FAILED;
}

int command_convert_holders(int argc, char **argv)
{
    (void)argc, (void)argv;
    char *graph_path = NULL, *path = NULL;
    struct holders holders = {0};
    struct error error;
    bool succeeded = getdelim(&graph_path, &(size_t){0}, '\0', stdin) > 0 &&
                     getdelim(&path, &(size_t){0}, '\0', stdin) > 0 &&
                     read_graph(graph_path, &holders, &error) &&
                     write_profile(path, &holders, &error);
    if (succeeded) {
        unlink(graph_path);
        fwrite(FRAME_PROTOCOL_GREETING, sizeof FRAME_PROTOCOL_GREETING, 1, stdout);
    }
    holders_free(&holders);
    free(graph_path);
    free(path);
    return succeeded ? STATUS_OK : STATUS_FAILED;
}
