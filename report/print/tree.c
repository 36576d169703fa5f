/* --tree and --peek: each function between its callers and its callees. */
#include "report/print/print.h"

#include <stdlib.h>

#define RULE "----------------------------------------------------------+-------------\n"
enum { DEFAULT_ROW_COUNT = 80 };

/* Each row's calls as a linked list, largest first. Links are a call's place plus one. */
struct call_lists {
    size_t *first, *next;
    bool of_callers;
};

static struct call_lists link_calls(const struct table *table, bool of_callers)
{
    struct call_lists lists = {checked_calloc(table->rows.count, sizeof(size_t)),
                               checked_calloc(table->calls.count, sizeof(size_t)), of_callers};
    for (size_t i = table->calls.count; i-- > 0;) {
        const struct call *call = &table->calls.items[i];
        size_t *first = &lists.first[of_callers ? call->callee : call->caller];
        lists.next[i] = *first;
        *first = i + 1;
    }
    return lists;
}

static void print_calls(FILE *out, const struct report *report, const struct table *table,
                        const struct call_lists *lists, size_t row)
{
    for (size_t link = lists->first[row]; link; link = lists->next[link - 1]) {
        const struct call *call = &table->calls.items[link - 1];
        const struct row *other =
            &table->rows.items[lists->of_callers ? call->caller : call->callee];
        fprintf(out, "%50s %6s |   %s\n",
                subject_text(report, report->subjects.items, call->value).text,
                percent_text(call->value, table->rows.items[row].cum[0].value).text,
                other->node->name);
    }
}

static bool is_wanted(const struct options *options, const struct row *row)
{
    return options->format != FORMAT_PEEK || pattern_matches(&options->subject, row->node->name);
}

static void print_rows(FILE *out, const struct report *report, const struct table *table,
                       int64_t whole)
{
    struct call_lists callers = link_calls(table, true), callees = link_calls(table, false);
    int64_t sum = 0;
    fputs(RULE, out);
    fprintf(out, "%s   calls calls%% + context\n" RULE, TABLE_TITLES);
    for (size_t i = 0; i < table->rows.count; i++) {
        const struct row *row = &table->rows.items[i];
        if (!is_wanted(report->options, row))
            continue;
        print_calls(out, report, table, &callers, i);
        print_row_values(out, report, row, &sum, whole);
        fprintf(out, "%16s| %s%s\n", "", row->node->name, node_inline_note(row->node));
        print_calls(out, report, table, &callees, i);
        fputs(RULE, out);
    }
    free(callers.first);
    free(callers.next);
    free(callees.first);
    free(callees.next);
}

bool print_tree(FILE *out, const struct report *report, struct error *error)
{
    const struct options *options = report->options;
    struct table_limits limits = table_limits_from(options, DEFAULT_ROW_COUNT);
    if (options->format == FORMAT_PEEK)
        limits = (struct table_limits){.order = limits.order};
    struct view *view = report_view(report);
    struct table table = table_build(view, limits);
    table_add_calls(&table, view, limits);

    bool found = options->format != FORMAT_PEEK;
    ARRAY_EACH (row, &table.rows)
        found = found || is_wanted(options, row);
    if (found) {
        int64_t whole = subject_whole(report, report->subjects.items, view);
        print_table_heading(out, report, &table, whole);
        print_rows(out, report, &table, whole);
    }
    table_free(&table);
    view_free(view);
    return found ||
           FAIL(error, "--peek: no function with samples matches %s", options->subject.text);
}
