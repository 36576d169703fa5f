/* --text --leaks: the table of leaked bytes, then the report that the library printed at exit. */
#include "base/compiler.h"
#include "report/aggregate/filter.h"
#include "report/print/print.h"

#include <inttypes.h>
#include <string.h>

enum { LEAKED_BYTES, LEAKED_BLOCKS, KEPT_BYTES, KEPT_BLOCKS, LOST_BYTES, LEAK_COLUMNS };

static const struct {
    const char *type;
    size_t column;
} leak_columns[] = {
    {"leaked_space", LEAKED_BYTES}, {"leaked_objects", LEAKED_BLOCKS}, {KEPT_SPACE, KEPT_BYTES},
    {KEPT_OBJECTS, KEPT_BLOCKS},    {"leaked_space", LOST_BYTES},      {KEPT_SPACE, LOST_BYTES},
};

static struct view *leak_view(const struct profile *profile)
{
    struct view *view = view_new((struct view_shape){BY_LINE, LEAK_COLUMNS, .keeps_labels = true});
    for (size_t i = 0; i < COUNT_OF(leak_columns); i++) {
        uint32_t type = profile_find_type(profile, leak_columns[i].type);
        if (type != NO_INDEX)
            view_add(view, leak_columns[i].column, profile, type, 1);
    }
    view_sort_traces(view, LOST_BYTES);
    return view;
}

static bool is_indirect(const struct trace *trace)
{
    return strstr(trace->labels, "leak: indirect\n") != NULL;
}

void print_numbered_frames(FILE *out, const struct view *view, const struct trace *trace)
{
    for (size_t depth = 0; depth < trace->depth; depth++) {
        const struct node *node = &view->nodes.items[trace->nodes[depth]];
        fprintf(out, "    #%zu %s", depth, node->name);
        if (!*node->file && *node->module)
            fprintf(out, " (%s)", node->module);
        fputc('\n', out);
    }
}

static void print_leak(FILE *out, const struct view *view, const struct trace *trace)
{
    const struct estimate *values = trace->columns;
    fprintf(out, "%s leak of %" PRId64 " bytes in %" PRId64 " blocks",
            is_indirect(trace) ? "Indirect" : "Direct", values[LEAKED_BYTES].value,
            values[LEAKED_BLOCKS].value);
    if (values[KEPT_BLOCKS].value)
        fprintf(out, ", keeping %" PRId64 " bytes in %" PRId64 " blocks lost",
                values[KEPT_BYTES].value, values[KEPT_BLOCKS].value);
    fputs(", allocated at:\n", out);
    print_numbered_frames(out, view, trace);
    fputc('\n', out);
}

bool print_leaks(FILE *out, const struct report *report, struct error *error)
{
    if (!print_table(out, report, error))
        return false;
    fputc('\n', out);

    const struct measure *measure = &report->subjects.items[0].now;
    struct view *view = leak_view(measure->source->profile);
    size_t most = table_limits_from(report->options, 0).row_count, seen = 0;
    for (int indirect = false; indirect <= true; indirect++)
        ARRAY_EACH (trace, &view->traces)
            if (is_indirect(trace) == indirect && (seen++ < most || !most))
                print_leak(out, view, trace);
    if (most && seen > most)
        fprintf(out, "%zu more stacks leaked; --nodecount=0 shows all.\n", seen - most);

    if (seen)
        fprintf(out, "hprof: leaked %" PRId64 " bytes in %" PRId64 " blocks\n",
                view_magnitude(view, LEAKED_BYTES), view_magnitude(view, LEAKED_BLOCKS));
    else if (filters_drop_samples(&report->options->filters))
        fputs("hprof: no leaks match the filters\n", out);
    else if (measure->source->partial_types & source_type_bit(measure->type))
        fputs("hprof: no verdict: some files have no leaks, but others have no leak scan\n", out);
    else
        fputs("hprof: no leaks found\n", out);
    view_free(view);
    return true;
}
