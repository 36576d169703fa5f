/* --text: the table of one profile, of a difference, and of two kinds side by side. */
#include "report/util/text.h"
#include "report/aggregate/noise.h"
#include "report/print/print.h"

#include <stdlib.h>
#include <string.h>

/* Side by side, rows rank by the sum of their shares, in units of this. */
#define SHARE_SCALE 1e12

void print_heading(FILE *out, const struct subject *subject)
{
    for (char **line = subject->heading; *line; line++)
        fprintf(out, "%s\n", *line);
}

static bool is_noise(const struct subject *subject, struct estimate before, struct estimate after)
{
    int64_t change = value_add(after.value, -before.value);
    double variance =
        change_variance(&subject->base, before.variance, &subject->now, after.variance);
    return change && llabs(change) <= noise_margin(variance);
}

void print_change_of_total(FILE *out, const struct report *report, const struct subject *subject)
{
    struct estimate before = subject->base.total, after = subject->now.total;
    int64_t change = value_add(after.value, -before.value);
    fprintf(out, "Change: %s, from %s to %s%s\n", subject_change_text(report, subject, change).text,
            subject_text(report, subject, before.value).text,
            subject_text(report, subject, after.value).text,
            is_noise(subject, before, after) ? ", within sampling noise" : "");
}

static void print_row_limit(FILE *out, const struct table *table)
{
    if (table->excess_row_count)
        fprintf(out, "Showing top %zu nodes out of %zu\n", table->rows.count,
                table->rows.count + table->excess_row_count);
}

static void print_trimming(FILE *out, const struct report *report, const struct table *table)
{
    if (table->small_row_count)
        fprintf(out, "Dropped %zu node%s (cum <= %s)\n", table->small_row_count,
                table->small_row_count == 1 ? "" : "s",
                subject_text(report, report->subjects.items, table->cutoff).text);
    print_row_limit(out, table);
}

void print_table_heading(FILE *out, const struct report *report, const struct table *table,
                         int64_t whole)
{
    const struct subject *subject = report->subjects.items;
    int64_t shown = 0;
    ARRAY_EACH (row, &table->rows)
        shown = value_add(shown, row->flat[0].value);
    print_heading(out, subject);
    if (subject->base.source)
        print_change_of_total(out, report, subject);
    fprintf(out, "Showing nodes accounting for %s, %s of %s total\n",
            subject_text(report, subject, shown).text, percent_text(shown, whole).text,
            subject_text(report, subject, whole).text);
    print_trimming(out, report, table);
}

static void print_share(FILE *out, const struct report *report, const struct subject *subject,
                        int64_t value, int64_t whole)
{
    fprintf(out, "%10s %6s", subject_text(report, subject, value).text,
            percent_text(value, whole).text);
}

void print_row_values(FILE *out, const struct report *report, const struct row *row, int64_t *sum,
                      int64_t whole)
{
    *sum = value_add(*sum, row->flat[0].value);
    print_share(out, report, report->subjects.items, row->flat[0].value, whole);
    fprintf(out, " %6s ", percent_text(*sum, whole).text);
    print_share(out, report, report->subjects.items, row->cum[0].value, whole);
}

static void print_row_name(FILE *out, const struct row *row)
{
    fprintf(out, "  %s%s\n", row->node->name, node_inline_note(row->node));
}

bool print_table(FILE *out, const struct report *report, struct error *error)
{
    (void)error;
    struct view *view = report_view(report);
    struct table table = table_build(view, table_limits_from(report->options, 0));
    int64_t sum = 0, whole = subject_whole(report, report->subjects.items, view);
    print_table_heading(out, report, &table, whole);
    fputs(TABLE_TITLES "\n", out);
    ARRAY_EACH (row, &table.rows) {
        print_row_values(out, report, row, &sum, whole);
        print_row_name(out, row);
    }
    table_free(&table);
    view_free(view);
    return true;
}

enum { CHANGE, BEFORE, AFTER, DIFFERENCE_COLUMNS };

static void print_change(FILE *out, const struct report *report, const struct estimate *values)
{
    const struct subject *subject = report->subjects.items;
    int64_t before = values[BEFORE].value, change = values[CHANGE].value;
    fprintf(out, "%10s %10s %10s %9s %5s", subject_text(report, subject, before).text,
            subject_text(report, subject, values[AFTER].value).text,
            subject_change_text(report, subject, change).text,
            change && !before ? "new" : percent_text(change, llabs(before)).text,
            is_noise(subject, values[BEFORE], values[AFTER]) ? "~" : "");
}

bool print_difference(FILE *out, const struct report *report, struct error *error)
{
    (void)error;
    const struct options *options = report->options;
    const struct subject *subject = report->subjects.items;
    struct view *view = subject_view(subject, (struct view_shape){
                                                  .granularity = options->granularity,
                                                  .column_count = DIFFERENCE_COLUMNS,
                                              });
    view_add(view, BEFORE, subject->base.source->profile, subject->base.type, 1);
    view_add(view, AFTER, subject->now.source->profile, subject->now.type, subject->now.scale);
    struct table_limits limits = table_limits_from(options, 0);
    limits.drop_zero = true;
    struct table table = table_build(view, limits);

    print_heading(out, subject);
    print_change_of_total(out, report, subject);
    print_trimming(out, report, &table);
    fprintf(out, "Showing %s values that changed; ~ marks a change within sampling noise\n",
            options->by_cum ? "cum" : "flat");
    fprintf(out, "%10s %10s %10s %9s %5s\n", "before", "after", "change", "change%", "noise");
    ARRAY_EACH (row, &table.rows) {
        print_change(out, report, options->by_cum ? row->cum : row->flat);
        print_row_name(out, row);
    }
    table_free(&table);
    view_free(view);
    return true;
}

static void print_second_heading(FILE *out, char **first, char **second)
{
    for (char **line = second; *line; line++) {
        char **twin = first;
        while (*twin && strcmp(*twin, *line) != 0)
            twin++;
        if (!*twin)
            fprintf(out, "%s\n", *line);
    }
}

bool print_side_by_side(FILE *out, const struct report *report, struct error *error)
{
    (void)error;
    const struct subject *subjects = report->subjects.items;
    struct view *view = view_new((struct view_shape){
        .granularity = report->options->granularity,
        .column_count = 1 + INPUT_MAX_KINDS,
    });
    int64_t wholes[INPUT_MAX_KINDS];
    for (size_t i = 0; i < INPUT_MAX_KINDS; i++) {
        const struct measure *measure = &subjects[i].now;
        wholes[i] = report->options->relative_percentages ? measure->total.value : measure->whole;
        view_add(view, 1 + i, measure->source->profile, measure->type, 1);
        if (wholes[i])
            view_add(view, 0, measure->source->profile, measure->type,
                     SHARE_SCALE / (double)wholes[i]);
    }
    struct table_limits limits = table_limits_from(report->options, 0);
    limits.node_fraction /= INPUT_MAX_KINDS; /* A row stays if either of its shares is enough. */
    struct table table = table_build(view, limits);

    print_heading(out, &subjects[0]);
    print_second_heading(out, subjects[0].heading, subjects[1].heading);
    print_row_limit(out, &table);
    for (size_t i = 0; i < INPUT_MAX_KINDS; i++) {
        char *title = checked_format("%s, %s total", subjects[i].type_name,
                                     subject_text(report, &subjects[i], wholes[i]).text);
        char *printable = text_printable(title);
        fprintf(out, "%36s", printable);
        free(printable);
        free(title);
    }
    fputc('\n', out);
    for (size_t i = 0; i < INPUT_MAX_KINDS; i++)
        fprintf(out, " %10s %6s %10s %6s", "flat", "flat%", "cum", "cum%");
    fputc('\n', out);
    ARRAY_EACH (row, &table.rows) {
        for (size_t i = 0; i < INPUT_MAX_KINDS; i++) {
            fputc(' ', out);
            print_share(out, report, &subjects[i], row->flat[1 + i].value, wholes[i]);
            fputc(' ', out);
            print_share(out, report, &subjects[i], row->cum[1 + i].value, wholes[i]);
        }
        print_row_name(out, row);
    }
    table_free(&table);
    view_free(view);
    return true;
}
