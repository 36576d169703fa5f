/* --dot, and the pictures that Graphviz draws from it. */
#include "report/print/print.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DEFAULT_NODE_COUNT = 80,
    LABEL_MAX_BYTES = 160, /* Graphviz refuses long strings, and they make boxes useless. */
    SMALLEST_FONT_POINTS = 9,
    FONT_RANGE_POINTS = 18,
    PEN_RANGE_POINTS = 5,
};
#define HUE_RED 0.0
#define HUE_GREEN 0.33
#define FILL_SATURATION 0.35

static const char *const picture_flags[] = {
    [FORMAT_SVG] = "-Tsvg", [FORMAT_PDF] = "-Tpdf", [FORMAT_PS] = "-Tps",
    [FORMAT_PNG] = "-Tpng", [FORMAT_GIF] = "-Tgif",
};

static bool continues_character(char byte)
{
    enum { TOP_BITS = 0xc0, CONTINUATION = 0x80 };
    return (byte & TOP_BITS) == CONTINUATION;
}

/* Prints up to the end of the line, inside quotes, where Graphviz reads escapes and entities. */
static void print_quoted(FILE *out, const char *text)
{
    for (size_t i = 0; text[i] && text[i] != '\n'; i++) {
        if (i >= LABEL_MAX_BYTES && !continues_character(text[i])) {
            fputs("...", out);
            return;
        }
        if (text[i] == '"' || text[i] == '\\')
            fputc('\\', out);
        fputc(text[i], out);
        if (text[i] == '&')
            fputs("amp;", out);
    }
}

static void print_legend(FILE *out, const struct report *report, const struct table *table,
                         int64_t whole)
{
    char *legend;
    size_t size;
    FILE *text = open_memstream(&legend, &size);
    if (!text)
        return;
    print_table_heading(text, report, table, whole);
    fclose(text);
    fputs("  labelloc=t labeljust=l label=\"\"", out);
    for (const char *line = legend; *line; line = strchr(line, '\n') + 1) {
        fputs("\n    + \"", out);
        print_quoted(out, line);
        fputs("\\l\"", out);
    }
    fputc('\n', out);
    free(legend);
}

static double share_of(int64_t value, int64_t whole)
{
    return whole ? fmin(fabs((double)value / (double)whole), 1) : 0;
}

static double hue_of(int64_t value)
{
    return value < 0 ? HUE_GREEN : HUE_RED;
}

static void print_node(FILE *out, const struct report *report, const struct table *table,
                       size_t index, int64_t whole)
{
    const struct subject *subject = report->subjects.items;
    const struct row *row = &table->rows.items[index];
    int64_t flat = row->flat[0].value, cum = row->cum[0].value;
    fprintf(out, "  N%zu [label=\"", index);
    print_quoted(out, row->node->name);
    fprintf(out, "%s\\n%s (%s)", node_inline_note(row->node),
            subject_text(report, subject, flat).text, percent_text(flat, whole).text);
    if (cum != flat)
        fprintf(out, "\\nof %s (%s)", subject_text(report, subject, cum).text,
                percent_text(cum, whole).text);
    fprintf(out, "\" fontsize=%.0f fillcolor=\"%.2f %.2f 0.97\"]\n",
            SMALLEST_FONT_POINTS + FONT_RANGE_POINTS * sqrt(share_of(flat, whole)), hue_of(cum),
            FILL_SATURATION * share_of(cum, whole));
}

static void print_edges(FILE *out, const struct report *report, const struct table *table,
                        int64_t whole)
{
    long *degrees = checked_calloc(table->rows.count, sizeof(*degrees));
    long most = report->options->max_degree;
    ARRAY_EACH (call, &table->calls) {
        if (most > 0 && degrees[call->callee]++ >= most)
            continue;
        double share = share_of(call->value, whole);
        fprintf(out,
                "  N%" PRIu32 " -> N%" PRIu32
                " [label=\" %s\" penwidth=%.1f color=\"%.2f %.2f 0.65\"%s]\n",
                call->caller, call->callee,
                subject_text(report, report->subjects.items, call->value).text,
                1 + PEN_RANGE_POINTS * share, hue_of(call->value), sqrt(share),
                call->skips_rows ? " style=dotted" : "");
    }
    free(degrees);
}

bool print_dot(FILE *out, const struct report *report, struct error *error)
{
    (void)error;
    struct table_limits limits = table_limits_from(report->options, DEFAULT_NODE_COUNT);
    limits.order = ORDER_BOTH;
    struct view *view = report_view(report);
    struct table table = table_build(view, limits);
    table_add_calls(&table, view, limits);
    int64_t whole = subject_whole(report, report->subjects.items, view);

    fputs("digraph profile {\n"
          "  fontname=Helvetica\n"
          "  node [shape=box style=filled fontname=Helvetica]\n"
          "  edge [fontname=Helvetica fontsize=10]\n",
          out);
    print_legend(out, report, &table, whole);
    for (size_t i = 0; i < table.rows.count; i++)
        print_node(out, report, &table, i, whole);
    print_edges(out, report, &table, whole);
    fputs("}\n", out);
    table_free(&table);
    view_free(view);
    return true;
}

static bool run_graphviz(int input, int output, const char *flag, struct error *error)
{
    /* A preloaded profiler would write Graphviz's profile over the input. */
    unsetenv("LD_PRELOAD");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    pid_t child;
    int cause =
        posix_spawnp(&child, "dot", &actions, NULL, (char *[]){"dot", (char *)flag, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (cause)
        return FAIL(error,
                    "cannot run Graphviz's dot: %s; install the graphviz package, or use "
                    "--html",
                    strerror(cause));
    int status;
    return (waitpid(child, &status, 0) == child && status == 0) ||
           FAIL(error, "Graphviz's dot failed; --dot prints its input");
}

bool print_picture(FILE *out, const struct report *report, struct error *error)
{
    FILE *graph = fdopen(memfd_create("graph", MFD_CLOEXEC), "w+");
    if (!graph)
        return FAIL(error, "cannot make a temporary file: %s", strerror(errno));
    bool ok = print_dot(graph, report, error);
    rewind(graph);
    ok = ok &&
         run_graphviz(fileno(graph), fileno(out), picture_flags[report->options->format], error);
    fclose(graph);
    return ok;
}
