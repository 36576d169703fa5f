#include "report/html/samples.h"

#include "base/sort.h"
#include "report/aggregate/filter.h"
#include "report/aggregate/noise.h"
#include "report/heading.h"
#include "report/html/json.h"
#include "report/util/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Each subject has two columns in the view. */
enum { VALUE_COLUMN, BASE_COLUMN, COLUMNS_PER_SUBJECT };

static uint32_t node_from_root(const struct trace *trace, uint32_t level)
{
    return trace->nodes[trace->depth - 1 - level];
}

static uint32_t shared_levels(const struct trace *a, const struct trace *b)
{
    uint32_t level = 0;
    while (level < a->depth && level < b->depth &&
           node_from_root(a, level) == node_from_root(b, level))
        level++;
    return level;
}

static int compare_from_root(const void *left, const void *right)
{
    const struct trace *a = left, *b = right;
    uint32_t level = shared_levels(a, b);
    if (level == a->depth || level == b->depth)
        return COMPARE(a->depth, b->depth);
    return node_from_root(a, level) < node_from_root(b, level) ? -1 : 1;
}

struct view *samples_view(const struct subject *subjects, size_t count,
                          const struct options *options)
{
    /* The page makes every coarser grouping from lines. */
    struct view *view = view_new((struct view_shape){
        .granularity = options->granularity == BY_ADDRESS ? BY_ADDRESS : BY_LINE,
        .column_count = count * COLUMNS_PER_SUBJECT,
        .keeps_labels = true,
    });
    for (size_t i = 0; i < count; i++) {
        const struct measure *now = &subjects[i].now, *base = &subjects[i].base;
        size_t first = i * COLUMNS_PER_SUBJECT;
        view_add(view, first + VALUE_COLUMN, now->source->profile, now->type, now->scale);
        if (base->source)
            view_add(view, first + BASE_COLUMN, base->source->profile, base->type, 1);
    }
    if (view->traces.count > 0)
        qsort(view->traces.items, view->traces.count, sizeof(struct trace), compare_from_root);
    return view;
}

static uint32_t number_of(struct key_table *strings, const char *text)
{
    return key_table_add(strings, text, strlen(text));
}

static void write_strings(FILE *out, const char *key, const struct key_table *strings)
{
    fprintf(out, ",\n\"%s\":[", key);
    for (size_t i = 0; i < strings->keys.count; i++) {
        fputs(json_separator(i), out);
        json_string(out, strings->keys.items[i].bytes);
    }
    putc(']', out);
}

/* Each frame is: function, file, line, module, and for --addresses its name there. */
static void write_frames(FILE *out, const struct view *view)
{
    struct key_table strings = {0};
    fputs(",\n\"frames\":[", out);
    for (size_t i = 0; i < view->nodes.count; i++) {
        const struct node *node = &view->nodes.items[i];
        uint32_t function = number_of(&strings, node->function);
        uint32_t file = number_of(&strings, node->file);
        fprintf(out, "%s[%" PRIu32 ",%" PRIu32 ",%" PRIu32 ",%" PRIu32, json_separator(i), function,
                file, node->line, number_of(&strings, node->module));
        if (view->shape.granularity == BY_ADDRESS)
            fprintf(out, ",%" PRIu32, number_of(&strings, node->name));
        putc(']', out);
    }
    putc(']', out);
    write_strings(out, "strings", &strings);
    key_table_free(&strings);
}

/* Each stack is: how many frames from the root it shares with the one before, how many follow, and
 * the numbers of those frames. */
static void write_stacks(FILE *out, const struct view *view)
{
    fputs(",\n\"stacks\":[", out);
    for (size_t i = 0; i < view->traces.count; i++) {
        const struct trace *trace = &view->traces.items[i];
        uint32_t shared = i > 0 ? shared_levels(trace - 1, trace) : 0;
        fprintf(out, "%s%" PRIu32 ",%" PRIu32, json_separator(i), shared, trace->depth - shared);
        for (uint32_t level = shared; level < trace->depth; level++)
            fprintf(out, ",%" PRIu32, node_from_root(trace, level));
    }
    putc(']', out);
}

static void write_lines(FILE *out, const char *text)
{
    putc('[', out);
    for (size_t i = 0; *text; i++) {
        int length = (int)strcspn(text, "\n");
        char *line = checked_format("%.*s", length, text);
        fputs(json_separator(i), out);
        json_string(out, line);
        free(line);
        text += length + (text[length] == '\n');
    }
    putc(']', out);
}

/* Each stack has the number of a set, which is lines of "KEY: VALUE". */
static void write_labels(FILE *out, const struct view *view)
{
    struct key_table sets = {0};
    fputs(",\n\"labels\":[", out);
    for (size_t i = 0; i < view->traces.count; i++)
        fprintf(out, "%s%" PRIu32, json_separator(i),
                number_of(&sets, view->traces.items[i].labels));
    fputs("],\"labelSets\":[", out);
    for (size_t i = 0; i < sets.keys.count; i++) {
        fputs(json_separator(i), out);
        write_lines(out, sets.keys.items[i].bytes);
    }
    putc(']', out);
    key_table_free(&sets);
}

static void add_label_keys(struct key_table *keys, const struct source *source)
{
    if (!source)
        return;
    ARRAY_EACH (sample, &source->profile->samples)
        for (size_t i = 0; i < sample->label_count; i++)
            number_of(keys, sample->labels[i].key);
}

static void write_column(FILE *out, const char *key, const struct view *view, size_t column)
{
    fprintf(out, ",\"%s\":[", key);
    for (size_t i = 0; i < view->traces.count; i++)
        fprintf(out, "%s%" PRId64, json_separator(i), view->traces.items[i].columns[column].value);
    putc(']', out);
}

static struct noise_side side_of(const struct measure *measure)
{
    return (struct noise_side){measure->source->profile, measure->type, measure->scale};
}

/* For each stack, the largest change that sampling alone could cause. Their squares add up, as
 * far as the limit, if there is one. */
static void write_margins(FILE *out, const struct view *view, const struct subject *subject,
                          size_t first_column)
{
    struct noise_comparison comparison =
        noise_compare(side_of(&subject->base), side_of(&subject->now));
    if (isfinite(comparison.variance_limit))
        fprintf(out, ",\"marginLimit\":%" PRId64, noise_margin(comparison.variance_limit));
    fputs(",\"margins\":[", out);
    for (size_t i = 0; i < view->traces.count; i++) {
        const struct estimate *columns = view->traces.items[i].columns + first_column;
        double variance = noise_change_variance(comparison, columns[BASE_COLUMN].variance,
                                                columns[VALUE_COLUMN].variance);
        fprintf(out, "%s%.5g", json_separator(i), noise_margin_unrounded(variance));
    }
    putc(']', out);
}

/* How far the total of a sampled heap type may be from the truth; 0 if it is exact. */
static int64_t margin_of_total(const struct measure *measure)
{
    const struct profile *profile = measure->source->profile;
    double weight = noise_sample_weight(profile, measure->type);
    if (weight <= 0 || !profile_samples_by_bytes(profile))
        return 0;
    /* Where no sample fell, there may still be blocks. */
    int64_t margin = noise_margin(measure->total.variance);
    return margin ? margin : value_round(noise_upper_margin(0, weight));
}

static void write_heading(FILE *out, const char *key, char **heading, bool wants_warnings)
{
    fprintf(out, ",\"%s\":[", key);
    for (size_t count = 0; *heading; heading++) {
        if (text_starts_with(*heading, HEADING_WARNING) != wants_warnings)
            continue;
        fputs(json_separator(count++), out);
        json_string(out, *heading);
    }
    putc(']', out);
}

static void write_metric(FILE *out, const struct view *view, const struct subject *subject,
                         size_t first_column, const struct options *options)
{
    fprintf(out, "\n{\"margin\":%" PRId64 ",\"scale\":%.4g", margin_of_total(&subject->now),
            subject->now.scale);
    json_text_member(out, "type", subject->type_name);
    json_text_member(out, "unit", subject->unit_name);
    write_heading(out, "warnings", subject->heading, true);
    write_heading(out, "heading", subject->heading, false);
    if (filters_drop_samples(&options->filters))
        fprintf(out, ",\"whole\":%" PRId64, value_scale(subject->now.whole, subject->now.scale));
    write_column(out, "values", view, first_column + VALUE_COLUMN);
    if (subject->base.source) {
        write_column(out, "base", view, first_column + BASE_COLUMN);
        write_margins(out, view, subject, first_column);
    }
    putc('}', out);
}

void samples_write(FILE *out, const struct view *view, const struct subject *subjects, size_t count,
                   const struct options *options)
{
    write_frames(out, view);
    write_stacks(out, view);
    write_labels(out, view);

    struct key_table keys = {0};
    add_label_keys(&keys, subjects->now.source);
    for (size_t i = 0; i < count; i++)
        add_label_keys(&keys, subjects[i].base.source);
    write_strings(out, "labelKeys", &keys);
    key_table_free(&keys);

    fputs(",\n\"metrics\":[", out);
    for (size_t i = 0; i < count; i++) {
        fputs(json_separator(i), out);
        write_metric(out, view, &subjects[i], i * COLUMNS_PER_SUBJECT, options);
    }
    putc(']', out);
}
