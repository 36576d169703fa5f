/* --text on a series of dumps: the stacks that keep growing. */
#include "report/aggregate/noise.h"
#include "report/print/print.h"
#include "report/util/text.h"

#include <stdlib.h>
#include <string.h>

enum { DEFAULT_STACK_COUNT = 20, FRAMES_SHOWN = 6, CALLER_INDENT = 49 };

struct trend {
    size_t rises, falls; /* Steps from one dump to the next; a fall within the noise is none. */
    size_t last_rise;
    bool within_noise;
};

/* What a program frees on its way out, such as a global map, would hide that it grew. A small fall
 * counts as clean-up only if the dumps before it can show a trend by themselves. */
static size_t compared_count(const struct report *report)
{
    size_t count = report->subjects.count;
    const struct subject *last = &report->subjects.items[count - 1];
    bool tore_down = count > 2 && profile_has_reason(last->now.source->profile, "exit") &&
                     last->now.whole < last[-1].now.whole / (count > 3 ? 1 : 2);
    return tore_down ? count - 1 : count;
}

/* The view has a column for each dump, then one for the change from first to last, and then one
 * for what each dump says was allocated. */
static struct view *series_view(const struct report *report)
{
    size_t count = compared_count(report);
    struct view *view = view_new((struct view_shape){
        .granularity = report->options->granularity,
        .column_count = 2 * count + 1,
    });
    for (size_t i = 0; i < count; i++) {
        const struct measure *dump = &report->subjects.items[i].now;
        view_add(view, i, dump->source->profile, dump->type, 1);
        uint32_t allocated = profile_find_type(dump->source->profile, "alloc_space");
        if (allocated != NO_INDEX)
            view_add(view, count + 1 + i, dump->source->profile, allocated, 1);
    }
    ARRAY_EACH (trace, &view->traces)
        trace->columns[count].value =
            value_add(trace->columns[count - 1].value, -trace->columns[0].value);
    view_sort_traces(view, count);
    return view;
}

static int64_t margin_between(const struct report *report, const struct trace *trace,
                              size_t earlier, size_t later)
{
    const struct subject *dumps = report->subjects.items;
    return noise_margin(change_variance(&dumps[earlier].now, trace->columns[earlier].variance,
                                        &dumps[later].now, trace->columns[later].variance));
}

/* Rows are scaled to a dump's counted total, so all of them rise a little with it. */
static bool only_rose_with_total(const struct report *report, const struct trace *trace,
                                 size_t later, int64_t step)
{
    const struct subject *dumps = report->subjects.items;
    const struct estimate *allocated = trace->columns + compared_count(report) + 1;
    bool resets = profile_fact(dumps[later - 1].now.source->profile, "resets");
    bool has_all = report->subjects.count == report->input.series_length;
    bool is_known =
        profile_find_type(dumps[later].now.source->profile, "alloc_space") != NO_INDEX &&
        (has_all || !resets);
    return is_known && allocated[later].value == (resets ? 0 : allocated[later - 1].value) &&
           step <= margin_between(report, trace, later - 1, later);
}

static struct trend trend_of(const struct report *report, const struct trace *trace)
{
    size_t count = compared_count(report);
    struct trend trend = {
        .within_noise = trace->columns[count].value <= margin_between(report, trace, 0, count - 1),
    };
    for (size_t i = 1; i < count; i++) {
        int64_t step = value_add(trace->columns[i].value, -trace->columns[i - 1].value);
        trend.falls += step < -margin_between(report, trace, i - 1, i);
        if (step > 0 && !only_rose_with_total(report, trace, i, step)) {
            trend.rises++;
            trend.last_rise = i;
        }
    }
    return trend;
}

/* Rules out what rose once, what has levelled off, and what goes up and down. */
static bool keeps_growing(struct trend trend, size_t steps)
{
    bool rose_again = trend.rises > 1 || steps == 1;
    return rose_again && 2 * trend.last_rise > steps && 3 * trend.falls <= trend.rises;
}

static void print_stack(FILE *out, const struct report *report, const struct view *view,
                        const struct trace *trace, struct trend trend)
{
    const struct subject *subject = report->subjects.items;
    size_t count = compared_count(report);
    char *rises = checked_format("%zu/%zu", trend.rises, count - 1);
    fprintf(out, "%10s %10s %10s %6s %5s",
            subject_text(report, subject, trace->columns[0].value).text,
            subject_text(report, subject, trace->columns[count - 1].value).text,
            subject_change_text(report, subject, trace->columns[count].value).text, rises,
            trend.within_noise ? "~" : "");
    free(rises);
    size_t most = report->options->all_frames ? SIZE_MAX : FRAMES_SHOWN, depth = 0;
    /* A holder's name is its whole path. */
    size_t frames =
        trace->depth && profile_is_holders(subject->now.source->profile) ? 1 : trace->depth;
    for (; depth < frames && depth < most; depth++)
        fprintf(out, "%*s%s\n", depth ? CALLER_INDENT : 2, "",
                view->nodes.items[trace->nodes[depth]].name);
    if (depth < frames)
        fprintf(out, "%*sand %zu more\n", CALLER_INDENT, "", frames - depth);
    if (!trace->depth)
        fputc('\n', out);
}

static void print_series_heading(FILE *out, const struct report *report)
{
    const struct subject *first = report->subjects.items;
    print_heading(out, &first[compared_count(report) - 1]);
    fprintf(out, "Series: %zu dumps of one process, from ", report->input.series_length);
    text_print(out, first->now.source->path);
    if (report->subjects.count < report->input.series_length)
        fprintf(out, "; %zu evenly spaced ones are compared", report->subjects.count);
    fputs("\nTotals:", out);
    ARRAY_EACH (dump, &report->subjects)
        fprintf(out, " %s", subject_text(report, dump, dump->now.total.value).text);
    if (compared_count(report) < report->subjects.count)
        fputs(" (at exit, after clean-up, and so not compared)", out);
    fputs("\nShowing stacks that keep growing; ~ marks a change within sampling noise\n", out);
    fprintf(out, "%10s %10s %10s %6s %5s\n", "first", "last", "change", "rises", "noise");
}

static void print_unexplained(FILE *out, const struct report *report, int64_t explained)
{
    const struct subject *first = report->subjects.items,
                         *last = first + compared_count(report) - 1;
    int64_t change = value_add(last->now.total.value, -first->now.total.value);
    if (change <= 0 || explained >= change - change / 4)
        return;
    fprintf(out,
            "Growing stacks explain %s of the total's %s. The rest has levelled off, moves between "
            "stacks, "
            "or needs a lower HEAP_PROFILE_SAMPLE_INTERVAL.\n",
            subject_text(report, first, explained).text,
            subject_change_text(report, first, change).text);
}

bool print_growth(FILE *out, const struct report *report, struct error *error)
{
    (void)error;
    struct view *view = series_view(report);
    size_t count = compared_count(report), growing = 0;
    size_t most = table_limits_from(report->options, DEFAULT_STACK_COUNT).row_count;
    print_series_heading(out, report);
    int64_t explained = 0;
    ARRAY_EACH (trace, &view->traces) {
        struct trend trend = trend_of(report, trace);
        if (trace->columns[count].value <= 0 || !keeps_growing(trend, count - 1))
            continue;
        explained = value_add(explained, trace->columns[count].value);
        if (growing++ < most || !most)
            print_stack(out, report, view, trace, trend);
    }
    if (!growing)
        fputs("No stack keeps growing.\n", out);
    else if (most && growing > most)
        fprintf(out, "%zu smaller stacks keep growing too; --nodecount=0 shows all.\n",
                growing - most);
    print_unexplained(out, report, explained);
    view_free(view);
    return true;
}
