#include "report/report.h"

#include "base/compiler.h"
#include "report/aggregate/ages.h"
#include "report/aggregate/filter.h"
#include "report/aggregate/holder_paths.h"
#include "report/aggregate/idle.h"
#include "report/aggregate/instances.h"
#include "report/aggregate/noise.h"
#include "report/aggregate/python.h"
#include "report/aggregate/waits.h"
#include "report/heading.h"
#include "report/load/naming.h"
#include "report/load/window.h"
#include "report/model/merge.h"
#include "report/util/text.h"

#include <stdlib.h>
#include <string.h>

static bool find_paths(struct path_list *paths, const char *const *words, size_t count,
                       struct path_request request, struct error *error)
{
    for (size_t i = 0; i < count; i++)
        if (!path_list_add(paths, words[i], request, error))
            return false;
    path_list_resolve_children(paths, request.children);
    return true;
}

static bool load(struct report *report, size_t skipped_words, struct error *error)
{
    const struct options *options = report->options;
    const word_list *words = &options->arguments;
    const word_list *base_words = options->base.count ? &options->base : &options->diff_base;
    struct path_request request = {
        .children = options->children,
        .all_dumps = options->growth || window_is_set(options->window) || options->threshold.text,
        .heap_only = options->growth,
    };
    if (!find_paths(&report->paths, words->items + skipped_words, words->count - skipped_words,
                    request, error) ||
        !find_paths(&report->base_paths, base_words->items, base_words->count, request, error) ||
        !window_select(options->window, &report->paths.profiles, &report->base_paths.profiles,
                       error))
        return false;

    bool is_plain_text = options->format == FORMAT_TEXT && !base_words->count;
    bool saves_sum = options->format == FORMAT_PROTO && report->paths.profiles.count > 1;
    bool gives_verdict = options->leaks || options->threshold.text;
    bool wants_sum = gives_verdict || window_is_set(options->window);
    struct input_request how = {.takes_any_kinds = options->format == FORMAT_HTML,
                                .wanted_type = gives_verdict ? NULL : options->sample_index,
                                .wants_end = !window_is_set(options->window),
                                .has_all_dumps = request.all_dumps,
                                .keeps_series = options->growth || (is_plain_text && !wants_sum),
                                .sums_kept = (is_plain_text && options->leaks) || saves_sum ||
                                             options->format == FORMAT_HTML};
    if (!input_load(&report->input, &report->paths, how, error) ||
        !input_load(&report->base_input, &report->base_paths, how, error))
        return false;
    if (options->older_than_ns &&
        !(ages_hide_young(&report->input, options->older_than_ns, error) &&
          ages_hide_young(&report->base_input, options->older_than_ns, error)))
        return false;
    return !options->growth || report->input.series_length ||
           FAIL(error,
                "%s: --growth needs two or more heap dumps, all of one process; a child's prefix "
                "ends in its PID",
                words->items[skipped_words]);
}

static bool fail_missing_type(const struct source *source, const char *name, struct error *error)
{
    const struct profile *profile = source->profile;
    if (text_starts_with(name, "leaked_"))
        return FAIL(error,
                    "%s: holds no leak scan; pass the dump that hprof wrote at exit, from a "
                    "run without HEAPCHECK=off",
                    source->path);
    if (strcmp(name, "pinned_space") == 0 && profile_is_heap(profile))
        return FAIL(error,
                    "%s: does not say what pins memory; pass the dump that hprof wrote at "
                    "exit, or one from hprof dump PID",
                    source->path);
    error_format(error, "%s: has no sample type %s, only", source->path, name);
    ARRAY_EACH (type, &profile->types) {
        size_t used = strlen(error->message);
        snprintf(error->message + used, sizeof(error->message) - used, " %s", type->name);
    }
    return false;
}

static struct measure measure_of(const struct source *source, uint32_t type)
{
    return (struct measure){source, type, 1, .whole = profile_magnitude(source->profile, type)};
}

static struct subject subject_of(struct report *report, const struct source *source, uint32_t type)
{
    const char *chosen = report->options->sample_index;
    struct value_type names = source->profile->types.items[type];
    return (struct subject){
        .now = measure_of(source, type),
        .type_name = key_table_intern(&report->strings, names.name),
        .unit_name = key_table_intern(&report->strings, names.unit),
        .unit = unit_find(names.unit),
        .type_was_chosen = chosen && profile_find_named_type(source->profile, chosen) == type,
    };
}

static void add_subject(struct report *report, const struct source *source, uint32_t type)
{
    ARRAY_PUSH(&report->subjects, subject_of(report, source, type));
}

/* What grows over a series is the memory in use, whatever the last dump's default. */
static bool choose_series_subjects(struct report *report, struct error *error)
{
    const char *name = report->options->sample_index;
    ARRAY_EACH (source, &report->input.sources) {
        name = name ?: profile_is_holders(source->profile) ? "retained_space" : "inuse_space";
        uint32_t type = profile_find_named_type(source->profile, name);
        if (type == NO_INDEX)
            return fail_missing_type(source, name, error);
        add_subject(report, source, type);
    }
    return true;
}

static bool shows_two_kinds(const struct options *options)
{
    bool compares = options->base.count || options->diff_base.count;
    return options->format == FORMAT_HTML || options->format == FORMAT_COMMENTS ||
           (options->format == FORMAT_TEXT && !options->leaks && !compares);
}

static bool measures_time(const struct subject *subject)
{
    return subject->unit && subject->unit->dimension == DIMENSION_TIME;
}

static bool choose_subjects(struct report *report, struct error *error)
{
    const struct options *options = report->options;
    const struct source *first = report->input.sources.items;
    bool named_type_found = false;
    ARRAY_EACH (source, &report->input.sources) {
        uint32_t type = options->sample_index
                            ? profile_find_named_type(source->profile, options->sample_index)
                            : NO_INDEX;
        named_type_found |= type != NO_INDEX;
        if (type != NO_INDEX || !options->sample_index || shows_two_kinds(options))
            add_subject(report, source,
                        type != NO_INDEX ? type : profile_default_type(source->profile));
    }
    if (options->sample_index && !named_type_found)
        return fail_missing_type(&first[report->input.sources.count - 1], options->sample_index,
                                 error);
    if (report->subjects.count == 1)
        return true;
    if (!shows_two_kinds(options))
        return FAIL(error,
                    "%s and %s measure different things, and this report shows one; pass "
                    "one of them, or choose with --sample_index",
                    first[0].path, first[1].path);

    struct subject *subjects = report->subjects.items, later = subjects[1];
    if (measures_time(&later) && !measures_time(&subjects[0])) {
        subjects[1] = subjects[0];
        subjects[0] = later;
    }
    return true;
}

/* With --leaks and another --sample_index, a dump without a scan must not pass as free of leaks. */
static bool require_leak_scan(const struct report *report, struct error *error)
{
    const struct source *source = report->subjects.items[0].now.source;
    return !report->options->leaks || report->options->format != FORMAT_TEXT ||
           report->base_input.sources.count ||
           profile_find_type(source->profile, "leaked_space") != NO_INDEX ||
           fail_missing_type(source, "leaked_space", error);
}

static bool choose_base(struct report *report, struct subject *subject, struct error *error)
{
    ARRAY_EACH (source, &report->base_input.sources) {
        if (!profiles_same_kind(source->profile, subject->now.source->profile))
            continue;
        uint32_t type = profile_find_type(source->profile, subject->type_name);
        if (type == NO_INDEX)
            return fail_missing_type(source, subject->type_name, error);
        subject->base = measure_of(source, type);
        if (report->options->normalize && subject->now.whole)
            subject->now.scale = (double)subject->base.whole / (double)subject->now.whole;
        return true;
    }
    return !report->base_input.sources.count ||
           FAIL(error, "%s: cannot be the base of %s, which measures %s",
                report->base_input.sources.items[0].path, subject->now.source->path,
                subject->type_name);
}

/* A type that the base lacks is shown without a comparison. */
static void describe_every_type(struct report *report, const struct source *source)
{
    for (uint32_t type = 0; type < source->profile->types.count; type++) {
        struct subject subject = subject_of(report, source, type);
        choose_base(report, &subject, &(struct error){0});
        subject.heading = heading_describe(&subject, report->options);
        ARRAY_PUSH(&report->every_type, subject);
    }
}

static void name_sources(struct report *report, const char *program)
{
    ARRAY(const struct source *) sources = {0};
    ARRAY_EACH (subject, &report->subjects) {
        ARRAY_PUSH(&sources, subject->now.source);
        if (subject->base.source)
            ARRAY_PUSH(&sources, subject->base.source);
    }
    sources_name(sources.items, sources.count, program, report->options);
    free(sources.items);
}

/* Inlined frames on one side alone would show as changes that never happened. */
static bool needs_coarser_names(const struct report *report)
{
    ARRAY_EACH (subject, &report->subjects)
        if (subject->base.source &&
            !profiles_equally_detailed(subject->now.source->profile, subject->base.source->profile))
            return true;
    return false;
}

/* Returns whether any sample was in focus, apart from those of the base. */
static bool filter_both_sides(struct report *report, const struct filters *filters)
{
    struct wrappers wrappers;
    wrappers_init(&wrappers);
    /* A leak's stack keeps the program's own frames, as in the report at exit. */
    if ((filters->tidies && !report->options->leaks) || filters->charge_callers) {
        ARRAY_EACH (source, &report->input.sources)
            wrappers_learn(&wrappers, source->profile);
        ARRAY_EACH (source, &report->base_input.sources)
            wrappers_learn(&wrappers, source->profile);
    }
    bool has_found_focus = false;
    ARRAY_EACH (source, &report->input.sources)
        has_found_focus |= profile_filter(&source->profile, filters, &wrappers);
    ARRAY_EACH (source, &report->base_input.sources)
        profile_filter(&source->profile, filters, &wrappers);
    ARRAY_EACH (subject, &report->subjects)
        heading_name_wrappers(subject, &wrappers.own_names);
    ARRAY_EACH (subject, &report->every_type)
        heading_name_wrappers(subject, &wrappers.own_names);
    wrappers_free(&wrappers);
    return has_found_focus;
}

static size_t count_stacks(const struct input *input)
{
    size_t count = 0;
    ARRAY_EACH (source, &input->sources)
        count += source->profile->samples.count;
    return count;
}

static void leave_idle_out(struct subject *subjects, size_t count, const struct source *source,
                           const char *threads)
{
    for (struct subject *subject = subjects; subject < subjects + count; subject++) {
        if (subject->now.source != source)
            continue;
        int64_t rest = profile_magnitude(source->profile, subject->now.type);
        heading_name_idle_threads(subject, subject->now.whole - rest, threads);
        subject->now.whole = rest;
    }
}

static void set_idle_threads_apart(struct report *report)
{
    ARRAY_EACH (source, &report->input.sources) {
        struct short_list threads = {0};
        if (waits_are_recorded(source->profile))
            idle_drop_threads(&source->profile, &threads);
        if (!threads.count)
            continue;
        char *names = short_list_text(&threads);
        leave_idle_out(report->subjects.items, report->subjects.count, source, names);
        leave_idle_out(report->every_type.items, report->every_type.count, source, names);
        free(names);
    }
}

static void apply_python_view(struct input *input, enum python_view view)
{
    ARRAY_EACH (source, &input->sources)
        python_apply_view(&source->profile, view);
}

/* A filter may ask for the idle threads, and a base may have them busy. */
static bool seeks_idle_threads(const struct report *report)
{
    const struct filters *filters = &report->options->filters;
    if (!filters->tidies || filters_drop_samples(filters) || report->base_input.sources.count)
        return false;
    ARRAY_EACH (source, &report->input.sources)
        if (waits_are_recorded(source->profile))
            return true;
    return false;
}

/* Frames that a view of Python leaves out need no names, but only native ones show who is idle. */
static void name_and_choose_frames(struct report *report, const char *program)
{
    enum python_view view = report->options->python_view;
    bool seeks_idle = seeks_idle_threads(report);
    apply_python_view(&report->input, seeks_idle ? PYTHON_VIEW_MIXED : view);
    apply_python_view(&report->base_input, view);
    name_sources(report, program);
    if (!seeks_idle)
        return;
    set_idle_threads_apart(report);
    apply_python_view(&report->input, view);
}

static void charge_waits(struct input *input)
{
    ARRAY_EACH (source, &input->sources)
        if (waits_are_recorded(source->profile))
            waits_charge_callers(&source->profile);
}

static void name_asked_instances(struct input *input, const struct options *options)
{
    const struct filters *filters = &options->filters;
    const struct pattern *patterns[] = {
        &options->subject, &filters->focus,     &filters->ignore,     &filters->hide,
        &filters->show,    &filters->show_from, &filters->prune_from,
    };
    ARRAY_EACH (source, &input->sources)
        for (size_t i = 0; i < COUNT_OF(patterns); i++)
            instances_name_matching(source->profile, patterns[i]);
}

static void spell_out_holders(struct input *input)
{
    ARRAY_EACH (source, &input->sources)
        holder_paths_spell_out(&source->profile);
}

static bool filter_sources(struct report *report, struct error *error)
{
    struct filters filters = report->options->filters;
    if (needs_coarser_names(report)) {
        if (report->options->granularity != BY_FUNCTION || report->options->format == FORMAT_LIST)
            return FAIL(error, "only one side of the comparison has files and lines; compare "
                               "--functions, or pass the other's binary with --lib_prefix");
        /* Patterns must not match on one side what the other cannot show. */
        filter_both_sides(report, &(struct filters){.no_inlines = true});
        filters.skips_files = true;
        notice("only one side of the comparison has debug information, so inlined code counts "
               "for the function that holds it");
    }
    name_asked_instances(&report->input, report->options);
    name_asked_instances(&report->base_input, report->options);
    bool had_stacks = count_stacks(&report->input) > 0;
    report->has_missed_focus = !filter_both_sides(report, &filters) && had_stacks;
    if (filters.tidies) {
        charge_waits(&report->input);
        charge_waits(&report->base_input);
    }
    /* On a page, instances may matter under any card. */
    const struct subject *shown =
        report->every_type.count ? report->every_type.items : report->subjects.items;
    if (filters.tidies && report->options->name_style == NAME_SHORT && !filters.skips_files)
        instances_keep_apart(shown, report->every_type.count ?: report->subjects.count);
    if (report->options->format == FORMAT_TEXT) {
        spell_out_holders(&report->input);
        spell_out_holders(&report->base_input);
    }
    if (had_stacks && !count_stacks(&report->input))
        notice("no stack of %s is left after the filters; check their patterns",
               report->subjects.items->now.source->path);
    return true;
}

static void sum_up(struct measure *measure)
{
    if (!measure->source)
        return;
    const struct profile *profile = measure->source->profile;
    measure->total = (struct estimate){
        value_scale(profile_total(profile, measure->type), measure->scale),
        noise_total_variance(profile, measure->type) * measure->scale * measure->scale,
    };
}

static void mention_children(const struct path_list *paths, bool is_growth)
{
    if (!paths->children.count)
        return;
    struct short_list list = {0};
    ARRAY_EACH (path, &paths->children)
        short_list_add(&list, *path);
    char *names = short_list_text(&list);
    notice("child processes wrote %s; %s", names,
           is_growth ? "give --growth one's prefix, which ends in its PID"
                     : "--children adds them");
    free(names);
}

bool report_prepare(struct report *report, const struct options *options, struct error *error)
{
    *report = (struct report){.options = options};
    const char *program = options->arguments.items[0];
    if (options->arguments.count == 1 || !path_is_program(program))
        program = NULL;
    if (!load(report, program ? 1 : 0, error) ||
        !(report->input.series_length ? choose_series_subjects : choose_subjects)(report, error) ||
        !require_leak_scan(report, error))
        return false;
    ARRAY_EACH (subject, &report->subjects) {
        if (!choose_base(report, subject, error))
            return false;
        subject->heading = heading_describe(subject, options);
        if (options->format == FORMAT_HTML)
            describe_every_type(report, subject->now.source);
    }
    mention_children(&report->paths, options->growth);
    if (report->paths.strangers.count)
        notice("left out profiles of another run, such as %s (%zu); name them to add them",
               report->paths.strangers.items[0], report->paths.strangers.count);
    name_and_choose_frames(report, program);
    if (!filter_sources(report, error))
        return false;
    ARRAY_EACH (subject, &report->subjects) {
        sum_up(&subject->now);
        sum_up(&subject->base);
    }
    ARRAY_EACH (subject, &report->every_type)
        sum_up(&subject->now);
    return true;
}

void report_free(struct report *report)
{
    ARRAY_EACH (subject, &report->subjects)
        heading_free(subject->heading);
    ARRAY_EACH (subject, &report->every_type)
        heading_free(subject->heading);
    free(report->subjects.items);
    free(report->every_type.items);
    input_free(&report->input);
    input_free(&report->base_input);
    path_list_free(&report->paths);
    path_list_free(&report->base_paths);
    key_table_free(&report->strings);
}
