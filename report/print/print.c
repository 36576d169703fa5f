/* Picks the printer, and gets its output safely to where it goes. */
#include "report/print/print.h"

#include "report/heading.h"
#include "report/model/encode.h"
#include "report/util/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static printer print_text;

static const struct {
    printer *print;
    bool is_binary;
    bool shows_warnings; /* Otherwise they go to stderr. */
} formats[] = {
    [FORMAT_TEXT] = {print_text, .shows_warnings = true},
    [FORMAT_WASTE] = {print_waste, .shows_warnings = true},
    [FORMAT_RESIDENT] = {print_resident, .shows_warnings = true},
    [FORMAT_TREE] = {print_tree, .shows_warnings = true},
    [FORMAT_PEEK] = {print_tree, .shows_warnings = true},
    [FORMAT_TRACES] = {print_traces, .shows_warnings = true},
    [FORMAT_LIST] = {.print = print_source},
    [FORMAT_TAGS] = {print_tags, .shows_warnings = true},
    [FORMAT_COMMENTS] = {print_comments, .shows_warnings = true},
    [FORMAT_RAW] = {.print = print_raw},
    [FORMAT_COLLAPSED] = {.print = print_collapsed},
    [FORMAT_CALLGRIND] = {.print = print_callgrind},
    [FORMAT_PROTO] = {print_proto, .is_binary = true},
    [FORMAT_HTML] = {print_page, .shows_warnings = true},
    [FORMAT_DOT] = {print_dot, .shows_warnings = true},
    [FORMAT_SVG] = {print_picture, .shows_warnings = true},
    [FORMAT_PS] = {print_picture, .shows_warnings = true},
    [FORMAT_PDF] = {print_picture, .is_binary = true, .shows_warnings = true},
    [FORMAT_PNG] = {print_picture, .is_binary = true, .shows_warnings = true},
    [FORMAT_GIF] = {print_picture, .is_binary = true, .shows_warnings = true},
};

static bool print_text(FILE *out, const struct report *report, struct error *error)
{
    const struct options *options = report->options;
    if (report->input.series_length)
        return print_growth(out, report, error);
    if (options->leaks && !report->subjects.items[0].base.source)
        return print_leaks(out, report, error);
    printer *print = report->subjects.count > 1 ? print_side_by_side
                     : options->diff_base.count ? print_difference
                                                : print_table;
    return print(out, report, error) && (!options->stacks || print_traces(out, report, error));
}

bool print_proto(FILE *out, const struct report *report, struct error *error)
{
    struct profile *profile = subject_net_profile(report->subjects.items);
    size_t size;
    void *bytes = profile_encode(profile, &size, error);
    profile_free(profile);
    if (!bytes)
        return false;
    fwrite(bytes, 1, size, out);
    free(bytes);
    return true;
}

static bool fail_to_write(const struct report *report, struct error *error)
{
    const char *output = report->options->output;
    return FAIL(error, "cannot write %s: %s", output ? output : "the report", strerror(errno));
}

static bool print_to(FILE *out, const struct report *report, struct error *error)
{
    enum format format = report->options->format;
    if (formats[format].is_binary && isatty(fileno(out)))
        return FAIL(error, "this report is binary; redirect it, or pass --output=FILE");
    if (!formats[format].shows_warnings)
        for (char **line = report->subjects.items[0].heading; *line; line++)
            if (text_starts_with(*line, HEADING_WARNING))
                notice("%s", *line + strlen(HEADING_WARNING));
    return formats[format].print(out, report, error) &&
           ((fflush(out) == 0 && !ferror(out)) || fail_to_write(report, error));
}

static bool print_to_file(const char *path, const char *mode, const struct report *report,
                          struct error *error)
{
    FILE *out = fopen(path, mode);
    if (!out)
        return fail_to_write(report, error);
    bool ok = print_to(out, report, error);
    bool closed = fclose(out) == 0;
    return ok && (closed || fail_to_write(report, error));
}

static bool is_among(const char *file, const path_array *paths)
{
    ARRAY_EACH (path, paths)
        if (paths_name_same_file(*path, file))
            return true;
    return false;
}

bool report_print(const struct report *report, struct error *error)
{
    const char *path = report->options->output;
    if (!path || strcmp(path, "-") == 0)
        return print_to(stdout, report, error);

    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        (is_among(path, &report->paths.profiles) || is_among(path, &report->base_paths.profiles) ||
         path_is_program(path)))
        return FAIL(error, "%s: --output would overwrite an input or a program", path);
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return print_to_file(path, "we", report, error);

    /* A failure leaves an earlier file as it was. */
    char *temporary = checked_format("%s.%d.tmp", path, getpid());
    bool ok = print_to_file(temporary, "wxe", report, error) &&
              (rename(temporary, path) == 0 || fail_to_write(report, error));
    if (!ok)
        unlink(temporary);
    free(temporary);
    return ok;
}
