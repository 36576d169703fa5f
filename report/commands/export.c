#include "report/commands/export.h"

#include "base/tool_protocol.h"
#include "report/commands/export/request.h"
#include "report/load/earlier_runs.h"
#include "report/load/naming.h"
#include "report/read/read.h"
#include "report/util/text.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Lists the files that are done, so that the user may delete a request once it is sent. */
#define DONE_LIST_NAME ".exported"
#define LABEL_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

static const char usage[] =
    "Usage: hprof export --to=SERVER --output=FOLDER [--label=KEY=VALUE]... PROFILE...\n"
    "Writes each finished interval, once, as a JSON request, and prints the new files' names.\n\n"
    "  --to=SERVER        pyroscope or parca\n"
    "  --output=FOLDER    where the requests go\n"
    "  --label=KEY=VALUE  a label for every series, such as service_name=shop\n"
    "  --lib_prefix=DIRS  folders or sysroots with binaries and debug files\n";

struct exporter {
    const char *server_name, *folder;
    enum server server;
    word_list labels;
    struct options naming;
    bool wants_help;

    FILE *done_list;
    /* Of "MODIFIED_NS PATH", with the path that a file had before its run moved aside. */
    struct key_table done;
};

static bool is_label(const char *text)
{
    size_t length = strspn(text, LABEL_LETTERS);
    return length && !strspn(text, DIGITS) && text[length] == '=' && text[length + 1];
}

static bool parse_arguments(int argc, char **argv, struct exporter *exporter, struct error *error)
{
    static const struct option options[] = {
        {"to", required_argument, NULL, 't'},    {"output", required_argument, NULL, 'o'},
        {"label", required_argument, NULL, 'l'}, {"lib_prefix", required_argument, NULL, 'p'},
        {"help", no_argument, NULL, 'h'},        {0},
    };
    argv[0] = "hprof export";
    for (int option; (option = getopt_long_only(argc, argv, "", options, NULL)) != -1;) {
        if (option == '?')
            return FAIL(error, "hprof export --help lists the flags");
        if (option == 'l' && !is_label(optarg))
            return FAIL(error,
                        "--label=%s: expected KEY=VALUE, with a key of letters, digits and _",
                        optarg);
        if (option == 'l')
            ARRAY_PUSH(&exporter->labels, optarg);
        exporter->server_name = option == 't' ? optarg : exporter->server_name;
        exporter->folder = option == 'o' ? optarg : exporter->folder;
        exporter->naming.search_path = option == 'p' ? optarg : exporter->naming.search_path;
        exporter->wants_help |= option == 'h';
    }
    if (exporter->wants_help)
        return true;
    exporter->server = strcasecmp(exporter->server_name, "parca") ? SERVER_PYROSCOPE : SERVER_PARCA;
    if (exporter->server == SERVER_PYROSCOPE && strcasecmp(exporter->server_name, "pyroscope") != 0)
        return FAIL(error, "name the server: --to=pyroscope or --to=parca");
    if (!exporter->folder)
        return FAIL(error, "name a folder for the requests: --output=FOLDER");
    return optind < argc || FAIL(error, "name the profiles, as in CPUPROFILE and HEAPPROFILE");
}

static bool fail_to_write(const char *path, struct error *error)
{
    return FAIL(error, "cannot write %s: %s", path, strerror(errno));
}

static bool list_as_done(struct exporter *exporter, const char *entry)
{
    return fwrite(entry, strlen(entry) + 1, 1, exporter->done_list) == 1 &&
           fflush(exporter->done_list) == 0;
}

/* Reads the list, and leaves in it only the files that still exist. */
static bool read_done_list(struct exporter *exporter)
{
    char *entry = NULL;
    bool has_stale = false;
    struct earlier_runs earlier = {0};
    rewind(exporter->done_list);
    for (size_t capacity = 0; getdelim(&entry, &capacity, '\0', exporter->done_list) >= 0;) {
        const char *space = strchr(entry, ' ');
        if (space && (path_is_regular(space + 1) || errno != ENOENT ||
                      earlier_runs_have(&earlier, space + 1)))
            key_table_intern(&exporter->done, entry);
        else
            has_stale = true;
    }
    free(entry);
    earlier_runs_free(&earlier);
    bool ok = !has_stale || ftruncate(fileno(exporter->done_list), 0) == 0;
    for (size_t i = 0; ok && has_stale && i < exporter->done.keys.count; i++)
        ok = list_as_done(exporter, exporter->done.keys.items[i].bytes);
    return ok;
}

/* The lock keeps two runs of a timer from both writing an interval. */
static bool open_done_list(struct exporter *exporter, struct error *error)
{
    char *path = path_within(exporter->folder, DONE_LIST_NAME);
    mkdir(exporter->folder, ACCESSPERMS);
    exporter->done_list = fopen(path, "a+e");
    free(path);
    return (exporter->done_list && flock(fileno(exporter->done_list), LOCK_EX) == 0 &&
            read_done_list(exporter)) ||
           fail_to_write(exporter->folder, error);
}

/* A request appears only when it is complete. */
static bool write_request(struct exporter *exporter, const struct source *source,
                          struct error *error)
{
    char *path = checked_format("%s/%" PRId64 "-%s.json", exporter->folder,
                                source->profile->time_ns, path_base_name(source->path));
    char *temporary = checked_format("%s.tmp", path);
    FILE *out = fopen(temporary, "we");
    bool ok = out ? request_write(out, exporter->server, source->profile, &exporter->labels, error)
                  : fail_to_write(path, error);
    bool has_failed = out && ferror(out);
    if (out && (fclose(out) != 0 || has_failed || (ok && rename(temporary, path) != 0)))
        ok = fail_to_write(path, error);
    if (ok)
        puts(path);
    else
        unlink(temporary);
    free(temporary);
    free(path);
    return ok;
}

static char *entry_for(const char *path, int64_t modified_ns)
{
    char *absolute = realpath(path, NULL) ?: checked_strdup(path);
    char *name = strrchr(absolute, '/'),
         *run = name ? memrchr(absolute, '/', name - absolute) : NULL;
    char *shelf = run ? memrchr(absolute, '/', run - absolute) : NULL;
    if (shelf && text_starts_with(shelf, "/" EARLIER_FOLDER))
        memmove(shelf, name, strlen(name) + 1);
    char *entry = checked_format("%" PRId64 " %s", modified_ns, absolute);
    free(absolute);
    return entry;
}

static bool export_file(struct exporter *exporter, const char *path, struct error *error)
{
    int64_t modified_ns = path_modified_ns(path);
    char *entry = entry_for(path, modified_ns);
    /* The process removes its oldest files as it goes. */
    bool is_new = modified_ns && !key_table_has(&exporter->done, entry);
    struct source source = {.path = path,
                            .profile = is_new ? profile_read_file(path, error) : NULL};
    bool ok = !is_new || source.profile;
    /* A checkpoint may have become the finished file between the two looks. */
    if (source.profile && request_takes(source.profile, path) &&
        path_modified_ns(path) == modified_ns) {
        sources_name(&(const struct source *){&source}, 1, NULL, &exporter->naming);
        ok = write_request(exporter, &source, error) &&
             (list_as_done(exporter, entry) || fail_to_write(exporter->folder, error));
        if (!ok)
            error_name_subject(error, path);
    }
    if (source.profile)
        profile_free(source.profile);
    free(entry);
    return ok;
}

static bool export_all(struct exporter *exporter, char **words, struct error *error)
{
    struct path_list paths = {0};
    const struct path_request request = {.children = true, .all_dumps = true};
    bool is_ready = true, ok = true;
    for (; *words && is_ready; words++) {
        /* A restart moves the last intervals before it aside. */
        path_list_add_earlier_runs(&paths, *words, request);
        is_ready = path_list_add(&paths, *words, request, error);
    }
    path_list_resolve_children(&paths, true);
    is_ready = is_ready && open_done_list(exporter, error);
    /* One damaged file must not hold up those after it. */
    for (size_t i = 0; is_ready && i < paths.profiles.count; i++) {
        if (!export_file(exporter, paths.profiles.items[i], error)) {
            notice("%s", error->message);
            ok = false;
        }
    }
    path_list_free(&paths);
    return is_ready && (ok || FAIL(error, "some files were not exported"));
}

int command_export(int argc, char **argv)
{
    struct exporter exporter = {.server_name = "", .naming.symbolize = true};
    struct error error;
    bool ok = parse_arguments(argc, argv, &exporter, &error) &&
              (exporter.wants_help || export_all(&exporter, argv + optind, &error));
    if (!ok)
        notice("%s", error.message);
    else if (exporter.wants_help)
        fputs(usage, stdout);
    if (exporter.done_list)
        fclose(exporter.done_list);
    key_table_free(&exporter.done);
    free(exporter.labels.items);
    return ok ? STATUS_OK : STATUS_FAILED;
}
