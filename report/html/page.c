#include "report/html/page.h"

#include "base/sort.h"
#include "report/aggregate/noise.h"
#include "report/html/assets.h"
#include "report/util/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Each sample type of each source has two columns in the view. */
enum { VALUE_COLUMN, BASE_COLUMN, COLUMNS_PER_METRIC };

struct metric {
    const struct page_source *source;
    uint32_t type, base_type; /* The latter may be NO_INDEX */
};

typedef ARRAY(struct metric) metric_list;

/* With < escaped, no text can end the script element or open a comment in it. */
static void write_string(FILE *out, const char *text)
{
    char *printable = text_printable(text);
    putc('"', out);
    for (const char *letter = printable; *letter; letter++) {
        if (strchr("\"\\<", *letter))
            fprintf(out, "\\u%04x", *letter);
        else
            putc(*letter, out);
    }
    putc('"', out);
    free(printable);
}

static const char *separator(size_t index)
{
    return index > 0 ? "," : "";
}

static metric_list list_metrics(const struct page *page)
{
    metric_list metrics = {0};
    for (size_t i = 0; i < page->source_count; i++) {
        const struct page_source *source = &page->sources[i];
        for (uint32_t type = 0; type < source->profile->types.count; type++) {
            const char *name = source->profile->types.items[type].name;
            uint32_t base_type = source->base ? profile_find_type(source->base, name) : NO_INDEX;
            ARRAY_PUSH(&metrics, (struct metric){source, type, base_type});
        }
    }
    return metrics;
}

static struct view *view_of(const struct page *page, const metric_list *metrics)
{
    struct view *view = view_new((struct view_shape){
        .granularity = page->granularity,
        .column_count = metrics->count * COLUMNS_PER_METRIC,
    });
    for (size_t i = 0; i < metrics->count; i++) {
        const struct metric *metric = &metrics->items[i];
        const struct page_source *source = metric->source;
        size_t first = i * COLUMNS_PER_METRIC;
        view_add(view, first + VALUE_COLUMN, source->profile, metric->type, source->scale);
        if (metric->base_type != NO_INDEX)
            view_add(view, first + BASE_COLUMN, source->base, metric->base_type, 1);
    }
    return view;
}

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

/* Each stack is: how many frames from the root it shares with the one before, how many follow, and
 * the numbers of those frames' names. */
static void write_stacks(FILE *out, const struct view *view)
{
    fputs(",\n\"names\":[", out);
    for (size_t i = 0; i < view->nodes.count; i++) {
        fputs(separator(i), out);
        write_string(out, view->nodes.items[i].name);
    }
    fputs("],\n\"stacks\":[", out);
    for (size_t i = 0; i < view->traces.count; i++) {
        const struct trace *trace = &view->traces.items[i];
        uint32_t shared = i > 0 ? shared_levels(trace - 1, trace) : 0;
        fprintf(out, "%s%" PRIu32 ",%" PRIu32, separator(i), shared, trace->depth - shared);
        for (uint32_t level = shared; level < trace->depth; level++)
            fprintf(out, ",%" PRIu32, node_from_root(trace, level));
    }
    putc(']', out);
}

static void write_column(FILE *out, const char *key, const struct view *view, size_t column)
{
    fprintf(out, ",\"%s\":[", key);
    for (size_t i = 0; i < view->traces.count; i++)
        fprintf(out, "%s%" PRId64, separator(i), view->traces.items[i].columns[column].value);
    putc(']', out);
}

/* For each stack, the largest change that sampling alone could cause. Their squares add up, as
 * far as the limit, if there is one. */
static void write_margins(FILE *out, const struct view *view, const struct metric *metric,
                          size_t first_column)
{
    const struct page_source *source = metric->source;
    struct noise_comparison comparison =
        noise_compare((struct noise_side){source->base, metric->base_type, 1},
                      (struct noise_side){source->profile, metric->type, source->scale});
    if (isfinite(comparison.variance_limit))
        fprintf(out, ",\"marginLimit\":%" PRId64, noise_margin(comparison.variance_limit));
    fputs(",\"margins\":[", out);
    for (size_t i = 0; i < view->traces.count; i++) {
        const struct estimate *columns = view->traces.items[i].columns + first_column;
        double variance = noise_change_variance(comparison, columns[BASE_COLUMN].variance,
                                                columns[VALUE_COLUMN].variance);
        fprintf(out, "%s%.5g", separator(i), noise_margin_unrounded(variance));
    }
    putc(']', out);
}

static void write_metrics(FILE *out, const struct view *view, const metric_list *metrics)
{
    fputs(",\n\"metrics\":[", out);
    for (size_t i = 0; i < metrics->count; i++) {
        const struct metric *metric = &metrics->items[i];
        const struct value_type *type = &metric->source->profile->types.items[metric->type];
        fprintf(out, "%s\n{\"type\":", separator(i));
        write_string(out, type->name);
        fputs(",\"unit\":", out);
        write_string(out, type->unit);
        write_column(out, "values", view, i * COLUMNS_PER_METRIC + VALUE_COLUMN);
        if (metric->base_type != NO_INDEX) {
            write_column(out, "base", view, i * COLUMNS_PER_METRIC + BASE_COLUMN);
            write_margins(out, view, metric, i * COLUMNS_PER_METRIC);
        }
        putc('}', out);
    }
    putc(']', out);
}

static void write_samples(FILE *out, const struct page *page)
{
    metric_list metrics = list_metrics(page);
    struct view *view = view_of(page, &metrics);
    if (view->traces.count > 0)
        qsort(view->traces.items, view->traces.count, sizeof(struct trace), compare_from_root);
    write_stacks(out, view);
    write_metrics(out, view, &metrics);
    view_free(view);
    free(metrics.items);
}

static const char *first_fact(const struct page *page, const char *key)
{
    for (size_t i = 0; i < page->source_count; i++) {
        const char *value = profile_fact(page->sources[i].profile, key);
        if (value)
            return value;
    }
    return NULL;
}

static const char *title_of(const struct page *page)
{
    const char *command = first_fact(page, "command");
    if (command)
        return command;
    const struct profile *profile = page->sources[0].profile;
    return profile->mappings.count > 0 ? path_base_name(profile->mappings.items[0].path) : "";
}

/* As in pprof, the last type is the default unless the profile names one. */
static const char *first_type_of(const struct page *page)
{
    const struct profile *profile = page->sources[0].profile;
    if (page->first_type)
        return page->first_type;
    if (*profile->default_type || profile->types.count == 0)
        return profile->default_type;
    return profile->types.items[profile->types.count - 1].name;
}

static void write_data(FILE *out, const struct page *page)
{
    const char *timeline = first_fact(page, "timeline");
    fputs("{\"title\":", out);
    write_string(out, title_of(page));
    fputs(",\"firstType\":", out);
    write_string(out, first_type_of(page));
    fputs(",\"timeline\":", out);
    write_string(out, timeline ? timeline : "");
    fputs(",\"notes\":[", out);
    for (size_t i = 0; i < page->note_count; i++) {
        fputs(separator(i), out);
        write_string(out, page->notes[i]);
    }
    putc(']', out);
    write_samples(out, page);
    putc('}', out);
}

void page_write(FILE *out, const struct page *page)
{
    fprintf(out, "%s<style>\n%s</style>\n", page_markup, page_style);
    fputs("<script id=\"data\" type=\"application/json\">", out);
    write_data(out, page);
    fprintf(out, "</script>\n<script type=\"module\">\n%s</script>\n", page_script);
}
