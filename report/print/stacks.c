/* --traces and --collapsed: whole stacks, for people and for flame graph tools. */
#include "report/print/print.h"

#include <inttypes.h>
#include <string.h>

#define RULE "-----------+-------------------------------------------------------\n"

static bool is_shown(const struct report *report, const struct trace *trace)
{
    int64_t value = trace->columns[0].value;
    return value > 0 || (value < 0 && !report->options->drop_negative);
}

static void print_trace(FILE *out, const struct report *report, const struct subject *subject,
                        const struct view *view, const struct trace *trace)
{
    for (const char *label = trace->labels; *label; label = strchr(label, '\n') + 1)
        fprintf(out, "    %.*s\n", (int)strcspn(label, "\n"), label);
    fprintf(out, "%10s", subject_text(report, subject, trace->columns[0].value).text);
    for (size_t depth = 0; depth < trace->depth; depth++) {
        const struct node *node = &view->nodes.items[trace->nodes[depth]];
        fprintf(out, "%s   %s%s", depth ? "\n          " : "", node->name, node_inline_note(node));
    }
    fputs("\n" RULE, out);
}

static void print_traces_of(FILE *out, const struct report *report, const struct subject *subject)
{
    const struct options *options = report->options;
    struct view *view =
        subject_view(subject, (struct view_shape){options->granularity, 1, .keeps_labels = true});
    view_sort_traces(view, 0);
    if (options->format == FORMAT_TRACES)
        print_heading(out, subject);
    fputs(RULE, out);
    size_t most = table_limits_from(options, 0).row_count, seen = 0;
    ARRAY_EACH (trace, &view->traces)
        if (is_shown(report, trace) && (seen++ < most || !most))
            print_trace(out, report, subject, view, trace);
    view_free(view);
}

bool print_traces(FILE *out, const struct report *report, struct error *error)
{
    (void)error;
    ARRAY_EACH (subject, &report->subjects)
        print_traces_of(out, report, subject);
    return true;
}

static void print_folded_stack(FILE *out, const struct view *view, const struct trace *trace)
{
    if (!trace->depth)
        fputs("[hidden]", out);
    for (size_t depth = trace->depth; depth-- > 0;) {
        for (const char *letter = view->nodes.items[trace->nodes[depth]].name; *letter; letter++)
            fputc(*letter == ';' ? ':' : *letter, out);
        if (depth)
            fputc(';', out);
    }
}

static int64_t in_shown_unit(const struct report *report, int64_t value)
{
    const struct unit *own = report->subjects.items[0].unit, *shown = report->options->unit;
    return own && shown && own->dimension == shown->dimension
               ? value_scale(value, own->size / shown->size)
               : value;
}

bool print_collapsed(FILE *out, const struct report *report, struct error *error)
{
    (void)error;
    enum { VALUE, BEFORE, COLUMNS };
    const struct subject *subject = report->subjects.items;
    bool two_counts = report->options->diff_base.count > 0; /* As flamegraph.pl takes them. */
    struct view *view = subject_view(subject, (struct view_shape){
                                                  .granularity = report->options->granularity,
                                                  .column_count = COLUMNS,
                                              });
    if (two_counts)
        view_add(view, BEFORE, subject->base.source->profile, subject->base.type, 1);
    view_sort_traces(view, VALUE);
    ARRAY_EACH (trace, &view->traces) {
        if (!two_counts && !is_shown(report, trace))
            continue;
        int64_t before = trace->columns[BEFORE].value;
        print_folded_stack(out, view, trace);
        if (two_counts)
            fprintf(out, " %" PRId64, in_shown_unit(report, before));
        fprintf(out, " %" PRId64 "\n",
                in_shown_unit(report, value_add(before, trace->columns[VALUE].value)));
    }
    view_free(view);
    return true;
}
