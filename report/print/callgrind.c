/* --callgrind: each source line's own cost, and the cost of the calls that it makes. */
#include "report/print/print.h"
#include "report/util/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A source line is a node of the view. Readers know a function by its name and file. */
struct line_call {
    uint32_t caller_line, callee_function;
};

struct call_cost {
    uint32_t callee_line;
    int64_t value;
};

struct writer {
    FILE *out;
    const struct view *view;
    struct key_table modules, files,
        names; /* Each is written in full once, then given by number. */
    struct key_table line_calls;
    ARRAY(struct call_cost) costs;
};

static void print_name(FILE *out, const char *key, struct key_table *known, const char *name)
{
    name = *name ? name : "???";
    size_t former_count = known->keys.count;
    uint32_t index = key_table_add(known, name, strlen(name));
    fprintf(out, "%s=(%" PRIu32 ")%s%s\n", key, index + 1, index == former_count ? " " : "",
            index == former_count ? name : "");
}

static void print_function(struct writer *writer, const struct node *node, bool as_callee)
{
    print_name(writer->out, as_callee ? "cob" : "ob", &writer->modules, node->module);
    print_name(writer->out, as_callee ? "cfi" : "fl", &writer->files, node->file);
    print_name(writer->out, as_callee ? "cfn" : "fn", &writer->names, node->function);
}

static void print_header(FILE *out, const struct report *report, int64_t total)
{
    const struct subject *subject = report->subjects.items;
    fputs("# callgrind format\nversion: 1\ncreator: hprof " HPROF_VERSION "\n", out);
    const char *command = profile_fact(subject->now.source->profile, "command");
    if (command) {
        fputs("cmd: ", out);
        text_print(out, command);
        fputc('\n', out);
    }
    char *event = checked_format("%s_%s", subject->type_name, subject->unit_name);
    for (char *letter = event; *letter; letter++)
        *letter = isalnum((unsigned char)*letter) ? *letter : '_';
    fprintf(out, "positions: line\nevents: %s\nsummary: %" PRId64 "\n", event, total);
    free(event);
}

static uint32_t *number_functions(const struct view *view)
{
    struct key_table functions = {0};
    uint32_t *numbers = checked_calloc(view->nodes.count, sizeof(*numbers));
    for (size_t i = 0; i < view->nodes.count; i++) {
        const char *key[] = {view->nodes.items[i].function, view->nodes.items[i].file};
        numbers[i] = key_table_add(&functions, key, sizeof(key));
    }
    key_table_free(&functions);
    return numbers;
}

/* Readers sum the calls into a function, so only its outermost one in a stack may count. */
static void count_calls(struct writer *writer)
{
    const struct view *view = writer->view;
    uint32_t *functions = number_functions(view);
    const struct trace **last_traces = checked_calloc(view->nodes.count, sizeof(void *));
    ARRAY_EACH (trace, &view->traces) {
        for (size_t depth = trace->depth; depth-- > 0;) {
            uint32_t line = trace->nodes[depth];
            bool is_outermost = last_traces[functions[line]] != trace;
            last_traces[functions[line]] = trace;
            if (!is_outermost || depth + 1 == trace->depth)
                continue;
            struct line_call call = {trace->nodes[depth + 1], functions[line]};
            uint32_t index = key_table_add(&writer->line_calls, &call, sizeof(call));
            if (index == writer->costs.count)
                ARRAY_PUSH(&writer->costs, (struct call_cost){line, 0});
            struct call_cost *cost = &writer->costs.items[index];
            cost->value = value_add(cost->value, trace->columns[0].value);
        }
    }
    free(last_traces);
    free(functions);
}

static void print_costs(struct writer *writer)
{
    struct table table = table_build(writer->view, (struct table_limits){0});
    ARRAY_EACH (row, &table.rows) {
        fputc('\n', writer->out);
        print_function(writer, row->node, false);
        fprintf(writer->out, "%" PRIu32 " %" PRId64 "\n", row->node->line, row->flat[0].value);
    }
    table_free(&table);

    for (size_t i = 0; i < writer->costs.count; i++) {
        const struct line_call *call = writer->line_calls.keys.items[i].bytes;
        const struct node *caller = &writer->view->nodes.items[call->caller_line];
        const struct node *callee = &writer->view->nodes.items[writer->costs.items[i].callee_line];
        fputc('\n', writer->out);
        print_function(writer, caller, false);
        print_function(writer, callee, true);
        /* Sampling counts no calls, but readers take a count of 0 for no call. */
        fprintf(writer->out, "calls=1 %" PRIu32 "\n%" PRIu32 " %" PRId64 "\n", callee->line,
                caller->line, writer->costs.items[i].value);
    }
}

bool print_callgrind(FILE *out, const struct report *report, struct error *error)
{
    if (report->subjects.items[0].base.source)
        return FAIL(error, "--callgrind cannot hold a difference, which may be negative; write "
                           "one file for each profile");
    struct view *view = subject_view(
        report->subjects.items, (struct view_shape){.granularity = BY_LINE, .column_count = 1});
    struct writer writer = {.out = out, .view = view};
    ARRAY_RESERVE(&writer.costs, 1);
    print_header(out, report, view_magnitude(view, 0));
    count_calls(&writer);
    print_costs(&writer);

    key_table_free(&writer.modules);
    key_table_free(&writer.files);
    key_table_free(&writer.names);
    key_table_free(&writer.line_calls);
    free(writer.costs.items);
    view_free(view);
    return true;
}
