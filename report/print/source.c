/* --list: the source of functions, with each line's values. */
#include "base/numbers.h"
#include "base/sort.h"
#include "report/print/print.h"
#include "report/util/file.h"
#include "report/util/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { CONTEXT_LINES = 5 };

static FILE *open_source(FILE *out, const struct report *report, const char *path)
{
    char *found = path_find_source(path, report->options->source_path);
    FILE *file = found ? fopen(found, "re") : NULL;
    const struct profile *profile = report->subjects.items->now.source->profile;
    if (file && profile->time_ns > 0 && path_modified_ns(found) > profile->time_ns)
        fputs(" The file has changed since the profile began, or is a later copy; its lines may "
              "not match.\n",
              out);
    free(found);
    return file;
}

/* Reads a source file forwards. */
struct source_file {
    FILE *file;
    char *text;
    size_t capacity;
    uint64_t line;
};

/* Returns NULL past the end. */
static char *source_line(struct source_file *source, uint64_t line)
{
    for (; source->line < line; source->line++)
        if (!source->file || getline(&source->text, &source->capacity, source->file) < 0)
            return NULL;
    if (source->text)
        source->text[strcspn(source->text, "\r\n")] = '\0';
    return source->text;
}

static struct short_text value_or_dot(const struct report *report, int64_t value)
{
    return value ? subject_text(report, report->subjects.items, value) : (struct short_text){"."};
}

/* The row may be NULL. */
static void print_line(FILE *out, const struct report *report, struct source_file *source,
                       uint64_t line, const struct row *row)
{
    char *text = line ? source_line(source, line) : NULL;
    if (!text && !row)
        return;
    fprintf(out, "%10s %10s %6" PRIu64 ":", value_or_dot(report, row ? row->flat[0].value : 0).text,
            value_or_dot(report, row ? row->cum[0].value : 0).text, line);
    while (text) {
        text_print(out, strsep(&text, "\t"));
        if (text)
            fputc('\t', out);
    }
    fputc('\n', out);
}

static bool lacks_binary(const struct report *report, const char *module)
{
    ARRAY_EACH (mapping, &report->subjects.items[0].now.source->profile->mappings)
        if (mapping->lacks_binary && strcmp(mapping->path, module) == 0)
            return true;
    return false;
}

/* The rows are those of one function, in order of line. */
static void print_lines(FILE *out, const struct report *report, const struct row *rows,
                        size_t count)
{
    const char *path = rows[0].node->file;
    struct source_file source = {.file = open_source(out, report, path)};
    if (!*path && lacks_binary(report, rows[0].node->module))
        fputs(" Its lines are in the build that was profiled, which is gone or rebuilt; pass that "
              "build, or profile again.\n",
              out);
    else if (!*path)
        fputs(" It has no line information; build with -g, or install its debug package.\n", out);
    else if (!source.file)
        fprintf(out, " Cannot read %s; --source_path=DIR says where it is.\n", path);

    uint64_t next = 1;
    for (size_t i = 0; i < count; i++) {
        uint64_t line = rows[i].node->line;
        if (line > next + CONTEXT_LINES) {
            if (next > 1 && source.file)
                fprintf(out, "%29s\n", "...");
            next = line - CONTEXT_LINES;
        }
        while (next < line)
            print_line(out, report, &source, next++, NULL);
        print_line(out, report, &source, line, &rows[i]);
        uint64_t end = line + 1 + CONTEXT_LINES;
        if (i + 1 < count)
            end = size_min(end, rows[i + 1].node->line);
        for (next = line + 1; line && next < end;)
            print_line(out, report, &source, next++, NULL);
    }
    if (source.file)
        fclose(source.file);
    free(source.text);
}

static int compare_functions(const struct node *a, const struct node *b)
{
    int order = strcmp(a->function, b->function);
    return order ? order : strcmp(a->file, b->file);
}

static int compare_lines(const void *left, const void *right)
{
    const struct node *a = ((const struct row *)left)->node, *b = ((const struct row *)right)->node;
    int order = compare_functions(a, b);
    return order ? order : COMPARE(a->line, b->line);
}

static void print_function(FILE *out, const struct report *report, const struct row *function,
                           const struct table *lines, int64_t whole)
{
    const struct subject *subject = report->subjects.items;
    const struct node *node = function->node;
    fprintf(out, "ROUTINE ======================== %s%s%s\n", node->function,
            *node->file ? " in " : "", node->file);
    fprintf(out, "%10s %10s (flat, cum) %s of Total\n",
            subject_text(report, subject, function->flat[0].value).text,
            subject_text(report, subject, function->cum[0].value).text,
            percent_text(function->cum[0].value, whole).text);

    size_t first = 0;
    for (size_t end = lines->rows.count; first < end;) {
        size_t middle = (first + end) / 2;
        if (compare_functions(lines->rows.items[middle].node, node) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    size_t end = first;
    while (end < lines->rows.count && compare_functions(lines->rows.items[end].node, node) == 0)
        end++;
    if (end > first)
        print_lines(out, report, &lines->rows.items[first], end - first);
}

bool print_source(FILE *out, const struct report *report, struct error *error)
{
    const struct subject *subject = report->subjects.items;
    const struct pattern *wanted = &report->options->subject;
    struct view *function_view = subject_view(
        subject, (struct view_shape){.granularity = BY_FILE_AND_FUNCTION, .column_count = 1});
    struct view *line_view =
        subject_view(subject, (struct view_shape){.granularity = BY_LINE, .column_count = 1});
    struct table_limits untrimmed = {.order = table_limits_from(report->options, 0).order};
    struct table functions = table_build(function_view, untrimmed);
    struct table lines = table_build(line_view, untrimmed);
    qsort(lines.rows.items, lines.rows.count, sizeof(struct row), compare_lines);

    int64_t whole = subject_whole(report, subject, function_view);
    bool found = false;
    ARRAY_EACH (function, &functions.rows) {
        if (!pattern_matches(wanted, function->node->function))
            continue;
        if (!found)
            fprintf(out, "Total: %s\n", subject_text(report, subject, whole).text);
        found = true;
        print_function(out, report, function, &lines, whole);
    }
    table_free(&functions);
    table_free(&lines);
    view_free(function_view);
    view_free(line_view);
    return found || FAIL(error, "--list: no function with samples matches %s", wanted->text);
}
