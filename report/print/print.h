/* The last stage: one function for each report. */
#pragma once

#include "report/aggregate/table.h"
#include "report/subject.h"

#include <stdio.h>

/* Prints the report that the options ask for, to their --output or to stdout. */
bool report_print(const struct report *report, struct error *error);

typedef bool printer(FILE *out, const struct report *report, struct error *error);

printer print_table, print_difference, print_side_by_side, print_growth, print_leaks;
printer print_waste, print_resident;
printer print_tree, print_traces, print_source, print_tags, print_comments, print_raw;
printer print_collapsed, print_callgrind, print_proto, print_page, print_dot, print_picture;

/* Parts that several reports share. */
/* One frame a line, as in a leak report. */
void print_numbered_frames(FILE *out, const struct view *view, const struct trace *trace);
void print_heading(FILE *out, const struct subject *subject);
void print_change_of_total(FILE *out, const struct report *report, const struct subject *subject);
/* The heading, and how much of the total the table shows. */
void print_table_heading(FILE *out, const struct report *report, const struct table *table,
                         int64_t whole);

/* A view of the first subject, as the options have it. */
static inline struct view *report_view(const struct report *report)
{
    return subject_view(report->subjects.items, (struct view_shape){
                                                    .granularity = report->options->granularity,
                                                    .column_count = 1,
                                                });
}

#define TABLE_TITLES "      flat  flat%   sum%        cum   cum%"
/* Prints a row under those titles, and adds it to the running sum. */
void print_row_values(FILE *out, const struct report *report, const struct row *row, int64_t *sum,
                      int64_t whole);
