#include "report/heading.h"

#include "base/compiler.h"
#include "base/tool_protocol.h"
#include "report/aggregate/noise.h"
#include "report/aggregate/waits.h"
#include "report/load/intervals.h"
#include "report/load/window.h"
#include "report/util/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* With fewer samples, a function at 50% is uncertain by more than 17 points. */
enum { ENOUGH_SAMPLES = 50 };

/* A marker with less of the total than this changes no conclusion. */
#define NOTABLE_MARKED_SHARE 0.001
#define NOTABLE_TIME_DIFFERENCE 0.05

struct heading {
    ARRAY(char *) lines;
    const struct unit *shown_unit;
};

#define IN_SOME_FILES ", in the files that record it"

static const struct {
    const char *space_type, *count_type, *title, *caveat_of_sum, *caveat_of_part;
} heap_totals[] = {
    {"alloc_space", "alloc_objects", "Allocated", "", IN_SOME_FILES},
    {"inuse_space", "inuse_objects", "In use",
     ", at each process's last dump; a block counts in each process that inherited it",
     IN_SOME_FILES},
    {"peak_space", "", "Peak", ", if all processes had peaked together", IN_SOME_FILES},
    {"leaked_space", "leaked_objects", "Leaked", "", ", but some processes were not checked"},
};

static const struct {
    const char *name, *consequence;
    bool heap_only;
} markers[] = {
    {"[truncated]", "those stacks were cut short, so outer functions miss that share", false},
    {"[overflow]", "the profiler's stack table was full", false},
    {"[unsampled]", "HEAPCHECK=normal records a stack for every block", true},
};

static void add_line(struct heading *heading, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

static void add_line(struct heading *heading, const char *format, ...)
{
    char line[ERROR_MAX_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    ARRAY_PUSH(&heading->lines, text_printable(line));
}

static struct short_text value_text(const struct heading *heading, int64_t value, const char *unit)
{
    return quantity_text(value, unit_find(unit), heading->shown_unit);
}

static const struct {
    const char *reason, *text;
} reasons[] = {
    {"exit", "at exit"},
    {"exec", "before an exec"},
    {"signal", "at a fatal signal"},
    {"request", "on request"},
    {"memory", "near the memory limit"},
    {"interval", "at the end of an interval"},
    {"checkpoint", "as a checkpoint"},
};

static const char *reason_text(const char *reason)
{
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (strcmp(reason, reasons[i].reason) == 0)
            return reasons[i].text;
    return NULL;
}

static void describe_time(struct heading *heading, const char *title, const struct source *source)
{
    if (!source->spans.count)
        return;
    int64_t end_ns = 0;
    ARRAY_EACH (span, &source->spans)
        end_ns = span->until_ns > end_ns ? span->until_ns : end_ns;
    const char *reason = profile_fact(source->profile, "reason");
    const char *known = reason ? reason_text(reason) : NULL;
    add_line(heading, "%s%s to %s%s%s", title, moment_text(source->spans.items->since_ns).text,
             moment_text(end_ns).text,
             !reason ? ""
             : known ? ", written "
                     : ", written for: ",
             known    ? known
             : reason ? reason
                      : "");
}

static void describe_files(struct heading *heading, const char *title, const struct source *source)
{
    if (source->file_count > 1)
        add_line(heading, "%sthe sum of %s and %zu more", title, source->path,
                 source->file_count - 1);
    else
        add_line(heading, "%s%s", title, source->path);
    if (source->older_dump_count)
        add_line(heading, "Series: the newest dump of a process stands for its older ones (%zu)",
                 source->older_dump_count);
}

static void describe_origin(struct heading *heading, const struct source *source)
{
    const struct profile *profile = source->profile;
    if (profile->mappings.count && *profile->mappings.items[0].path)
        add_line(heading, "File: %s", path_base_name(profile->mappings.items[0].path));
    const char *command = profile_fact(profile, "command");
    if (command)
        add_line(heading, "Command: %s", command);
    describe_files(heading, "Profile: ", source);
    describe_time(heading, "Time: ", source);
}

static bool has_exact_total(const struct profile *profile, uint32_t type)
{
    const char *exact_types = profile_fact(profile, "exact");
    return exact_types && strstr(exact_types, profile->types.items[type].name) &&
           !profile_fact(profile, "older_than");
}

static struct short_text estimate_note(const struct heading *heading, const struct profile *profile,
                                       uint32_t type)
{
    struct short_text note = {""};
    double weight = noise_sample_weight(profile, type);
    if (weight <= 0 || has_exact_total(profile, type))
        return note;
    double variance = noise_total_variance(profile, type);
    int64_t total = profile_total(profile, type);
    /* The samples in use may all date from when every block was recorded. And a small peak may be
     * below a burst that no sample fell in. */
    bool has_samples =
        variance > 0 && !(text_starts_with(profile->types.items[type].name, "peak_") &&
                          (double)total < noise_upper_margin(0, weight));
    int64_t margin = has_samples
                         ? noise_margin(variance)
                         : value_add(total, value_round(noise_upper_margin(variance, weight)));
    snprintf(note.text, sizeof(note.text), " (estimate, %s %.32s)",
             has_samples ? "give or take" : "may be up to",
             value_text(heading, margin, profile->types.items[type].unit).text);
    return note;
}

static void describe_heap_totals(struct heading *heading, const struct source *source)
{
    const struct profile *profile = source->profile;
    for (size_t i = 0; i < COUNT_OF(heap_totals); i++) {
        uint32_t space = profile_find_type(profile, heap_totals[i].space_type);
        uint32_t count = profile_find_type(profile, heap_totals[i].count_type);
        /* A profile of differences has no totals. */
        if (space == NO_INDEX || profile_total(profile, space) != profile_magnitude(profile, space))
            continue;
        struct short_text bytes =
            value_text(heading, profile_total(profile, space), profile->types.items[space].unit);
        struct short_text note = estimate_note(heading, profile, space);
        const char *caveat = source->file_count > 1 ? heap_totals[i].caveat_of_sum : "";
        if (source->partial_types & source_type_bit(space))
            caveat = heap_totals[i].caveat_of_part;
        if (count == NO_INDEX)
            add_line(heading, "%s: %s%s%s", heap_totals[i].title, bytes.text, note.text, caveat);
        else
            add_line(heading, "%s: %s in %" PRId64 " blocks%s%s", heap_totals[i].title, bytes.text,
                     profile_total(profile, count), note.text, caveat);
    }
}

static void describe_resident(struct heading *heading, const struct source *source)
{
    int64_t parts[RESIDENT_PARTS];
    if (!profile_number_fact(source->profile, "resident", parts, RESIDENT_PARTS))
        return;
    int64_t rss[RSS_PARTS], total = resident_total(parts);
    struct short_text rest = {""};
    /* Among several processes, the largest may lack the finer split that another has. */
    if (profile_number_fact(source->profile, "rss", rss, RSS_PARTS) &&
        value_add(rss[RSS_LIVE], rss[RSS_SLACK]) == parts[RESIDENT_LIVE] &&
        value_add(rss[RSS_TRIMMABLE], rss[RSS_PINNED]) == parts[RESIDENT_FREE]) {
        total = value_add(total, rss[RSS_TABLES]);
        parts[RESIDENT_LIVE] = rss[RSS_LIVE];
        snprintf(rest.text, sizeof(rest.text), " + %.24s of slack and hprof's tables",
                 value_text(heading, value_add(rss[RSS_SLACK], rss[RSS_TABLES]), "bytes").text);
    }
    add_line(heading,
             HEADING_RESIDENT
             "%s = %s in live blocks + %s free in the allocator + %s outside malloc%s%s",
             value_text(heading, total, "bytes").text,
             value_text(heading, parts[RESIDENT_LIVE], "bytes").text,
             value_text(heading, parts[RESIDENT_FREE], "bytes").text,
             value_text(heading, parts[RESIDENT_OTHER], "bytes").text, rest.text,
             source->file_count > 1 ? ", in the largest process measured" : "");
}

static void describe_waits(struct heading *heading, const struct profile *profile)
{
    if (!waits_are_recorded(profile))
        return;
    uint32_t type = profile_find_type(profile, "wall");
    int64_t waiting = waits_total(profile, type);
    const char *unit = profile->types.items[type].unit;
    add_line(heading, "Time of all threads: %s running, %s waiting",
             value_text(heading, value_add(profile_total(profile, type), -waiting), unit).text,
             value_text(heading, waiting, unit).text);
}

static bool count_samples(const struct profile *profile, int64_t *count)
{
    uint32_t type = profile_find_type(profile, "samples");
    if (profile_number_fact(profile, "samples", count, 1))
        return true;
    *count = type == NO_INDEX ? 0 : profile_total(profile, type);
    return type != NO_INDEX;
}

static bool is_exact(const struct profile *profile)
{
    return profile_samples_by_bytes(profile) && profile->period <= 1;
}

static void describe_sampling(struct heading *heading, const struct profile *profile)
{
    int64_t count;
    if (profile->duration_ns > 0)
        add_line(heading, "Duration: %s",
                 quantity_text(profile->duration_ns, unit_find("ns"), NULL).text);
    if (!count_samples(profile, &count))
        return;
    if (is_exact(profile))
        add_line(heading, "Samples: %" PRId64 ", none left out", count);
    else if (profile->period > 0 && unit_find(profile->period_type.unit))
        add_line(heading, "Samples: %" PRId64 ", at a period of %s", count,
                 quantity_text(profile->period, unit_find(profile->period_type.unit), NULL).text);
    else
        add_line(heading, "Samples: %" PRId64, count);
}

static void warn_of_few_samples(struct heading *heading, const struct profile *profile,
                                const char *side)
{
    int64_t count;
    if (profile_has_reason(profile, "signal") && count_samples(profile, &count) &&
        count < ENOUGH_SAMPLES && !is_exact(profile)) {
        add_line(heading,
                 HEADING_WARNING "%sThe program died of a signal after %" PRId64
                                 " samples, which are too few to trust.",
                 side, count);
        return;
    }
    const char *short_run = profile_fact(profile, "short_run");
    if (short_run) {
        add_line(heading, HEADING_WARNING "%s%s", side, short_run);
        return;
    }
    if (!count_samples(profile, &count) || count >= ENOUGH_SAMPLES || is_exact(profile))
        return;
    const char *remedy =
        profile_samples_by_bytes(profile) ? "HEAP_PROFILE_SAMPLE_INTERVAL" : "CPUPROFILE_FREQUENCY";
    add_line(heading,
             HEADING_WARNING "%s%" PRId64 " samples are too few to trust; run longer, or %s %s.",
             side, count, profile_samples_by_bytes(profile) ? "lower" : "raise", remedy);
}

/* A dump may have many samples in all, yet few of the type shown, such as blocks in use. */
static void warn_of_rough_total(struct heading *heading, const struct measure *measure,
                                const char *side)
{
    const struct profile *profile = measure->source->profile;
    int64_t count, margin = noise_margin(noise_total_variance(profile, measure->type));
    if (!profile_samples_by_bytes(profile) || margin <= llabs(measure->whole) / 2 ||
        (count_samples(profile, &count) && count < ENOUGH_SAMPLES))
        return;
    add_line(heading,
             HEADING_WARNING
             "%sThe total is small for this sampling period, and %smay be off by up "
             "to %s; lower HEAP_PROFILE_SAMPLE_INTERVAL.",
             side, has_exact_total(profile, measure->type) ? "a row " : "",
             value_text(heading, margin, profile->types.items[measure->type].unit).text);
}

static bool ends_at_marker(const struct profile *profile, const struct sample *sample,
                           const char *marker)
{
    if (!sample->depth)
        return false;
    const struct location *root = &profile->locations.items[sample->locations[sample->depth - 1]];
    return root->line_count == 1 &&
           strcmp(profile->functions.items[root->lines[0].function].name, marker) == 0;
}

/* Python's frames go on where the native ones were cut. */
static size_t last_native_mapping(const struct profile *profile, const struct sample *sample)
{
    for (size_t i = sample->depth - 1; i-- > 0;) {
        const struct location *location = &profile->locations.items[sample->locations[i]];
        if (!location_is_python(profile, location))
            return location->mapping;
    }
    return NO_INDEX;
}

/* By the mapping of the outermost known frame. Returns NULL if no cause has most of the weight. */
static char *cause_of_truncation(const struct measure *measure, int64_t marked)
{
    const struct profile *profile = measure->source->profile;
    size_t too_deep = profile->mappings.count, most = 0;
    int64_t *weights = checked_calloc(too_deep + 1, sizeof *weights);
    ARRAY_EACH (sample, &profile->samples) {
        if (sample->depth < 2 || !ends_at_marker(profile, sample, "[truncated]"))
            continue;
        size_t cause =
            sample->depth >= PROFILE_MAX_DEPTH ? too_deep : last_native_mapping(profile, sample);
        if (cause > too_deep)
            continue;
        weights[cause] = value_add(weights[cause], sample->values[measure->type]);
        most = llabs(weights[cause]) > llabs(weights[most]) ? cause : most;
    }
    bool has_most = llabs(weights[most]) > llabs(marked) / 2;
    free(weights);
    if (!has_most)
        return NULL;
    if (most == too_deep)
        return checked_format(" Most are deeper than %d frames.", PROFILE_MAX_DEPTH);
    return checked_format(" Most end in %s, which may lack unwind tables there.",
                          path_base_name(profile->mappings.items[most].path));
}

static void warn_of_markers(struct heading *heading, const struct measure *measure,
                            const char *side)
{
    const struct profile *profile = measure->source->profile;
    const char *type = profile->types.items[measure->type].name;
    /* Sites have only their innermost frames by design. */
    bool shows_sites = text_starts_with(type, "leaked_") || text_starts_with(type, "pinned_");
    for (size_t i = 0; i < COUNT_OF(markers); i++) {
        int64_t marked = 0;
        ARRAY_EACH (sample, &profile->samples)
            if (ends_at_marker(profile, sample, markers[i].name))
                marked = value_add(marked, sample->values[measure->type]);
        bool is_notable = llabs(marked) > value_scale(llabs(measure->whole), NOTABLE_MARKED_SHARE);
        bool is_truncation = strcmp(markers[i].name, "[truncated]") == 0;
        if (!is_notable || (shows_sites && is_truncation) ||
            (markers[i].heap_only && !profile_samples_by_bytes(profile)))
            continue;
        char *cause = is_truncation ? cause_of_truncation(measure, marked) : NULL;
        add_line(heading, HEADING_WARNING "%s%s of the total is under %s: %s.%s", side,
                 percent_text(marked, measure->whole).text, markers[i].name, markers[i].consequence,
                 cause ?: "");
        free(cause);
    }
}

static void warn(struct heading *heading, const struct measure *measure, const char *side)
{
    const struct profile *profile = measure->source->profile;
    ARRAY_EACH (comment, &profile->comments)
        if (comment_fact(*comment, "warning"))
            add_line(heading, HEADING_WARNING "%s%s%s", side,
                     measure->source->file_count > 1 ? "In one or more files: " : "",
                     comment_fact(*comment, "warning"));
    if (measure->source->has_checkpoint)
        add_line(heading,
                 HEADING_WARNING "%s%s a checkpoint: the process was killed, is still running, or "
                                 "exited past libc, as Go does.",
                 side, measure->source->file_count > 1 ? "One or more files are" : "This is");
    const char *shortfall = intervals_shortfall(profile, measure->type);
    if (shortfall)
        add_line(heading, HEADING_WARNING "%sPart of the run is missing: %s.", side, shortfall);
    warn_of_few_samples(heading, profile, side);
    warn_of_rough_total(heading, measure, side);
    warn_of_markers(heading, measure, side);
    if (measure->source->partial_types & source_type_bit(measure->type))
        add_line(heading, HEADING_WARNING "%sSome files lack %s, and count as zero.", side,
                 profile->types.items[measure->type].name);
}

static void warn_of_unequal_times(struct heading *heading, const struct subject *subject)
{
    int64_t now_ns = subject->now.source->profile->duration_ns;
    int64_t base_ns = subject->base.source->profile->duration_ns;
    if (llabs(value_add(now_ns, -base_ns)) > value_scale(now_ns, NOTABLE_TIME_DIFFERENCE))
        add_line(heading,
                 HEADING_WARNING "The base covers %s, against %s; --normalize compares shares.",
                 quantity_text(base_ns, unit_find("ns"), NULL).text,
                 quantity_text(now_ns, unit_find("ns"), NULL).text);
}

static char *place_of(const struct function *function, int64_t line)
{
    return checked_format("%s %s %" PRId64, function->name, function->file, line);
}

static void add_place(struct key_table *places, const struct function *function, int64_t line)
{
    char *place = place_of(function, line);
    key_table_intern(places, place);
    free(place);
}

static bool has_place(const struct key_table *places, const struct function *function, int64_t line)
{
    char *place = place_of(function, line);
    bool is_known = key_table_has(places, place);
    free(place);
    return is_known;
}

/* Where a profile records first lines, as for Python. A name such as <lambda> is many functions'.
 */
static void warn_of_moved_lines(struct heading *heading, const struct subject *subject)
{
    struct key_table places = {0};
    ARRAY_EACH (function, &subject->base.source->profile->functions) {
        if (!function->start_line)
            continue;
        add_place(&places, function, 0);
        add_place(&places, function, function->start_line);
    }
    ARRAY_EACH (function, &subject->now.source->profile->functions) {
        if (function->start_line && !strchr(function->name, '<') &&
            has_place(&places, function, 0) &&
            !has_place(&places, function, function->start_line)) {
            add_line(heading,
                     HEADING_WARNING
                     "Lines have moved since the base, as in %s; leave out --lines.",
                     function->name);
            break;
        }
    }
    key_table_free(&places);
}

char **heading_describe(const struct subject *subject, const struct options *options)
{
    struct heading heading = {.shown_unit = options->unit};
    const struct profile *profile = subject->now.source->profile;
    describe_origin(&heading, subject->now.source);
    add_line(&heading, "Type: %s", subject->type_name);
    int64_t age_ns;
    if (profile_number_fact(profile, "older_than", &age_ns, 1))
        add_line(&heading, "Age: only blocks older than %s count as in use",
                 quantity_text(age_ns, unit_find("ns"), NULL).text);
    describe_sampling(&heading, profile);
    describe_waits(&heading, profile);
    describe_heap_totals(&heading, subject->now.source);
    if (options->format != FORMAT_RESIDENT) /* whose table says it in full */
        describe_resident(&heading, subject->now.source);
    if (subject->base.source) {
        describe_files(&heading, HEADING_BASE, subject->base.source);
        describe_time(&heading, "Base time: ", subject->base.source);
        if (window_is_set(options->window) && !options->normalize)
            warn_of_unequal_times(&heading, subject);
        if (options->granularity == BY_LINE)
            warn_of_moved_lines(&heading, subject);
    } else if (profile_total(profile, subject->now.type) != subject->now.whole) {
        add_line(
            &heading, "Net change: %s, in a profile of differences",
            change_text(profile_total(profile, subject->now.type), subject->unit, options->unit)
                .text);
    }
    if (window_is_set(options->window) && !subject->base.source &&
        subject->now.source->counts_from_start && text_starts_with(subject->type_name, "alloc_"))
        add_line(&heading,
                 HEADING_WARNING "Without HPROF_INTERVAL, allocations count from the start of the "
                                 "process; --base subtracts an earlier dump.");
    warn(&heading, &subject->now, "");
    if (subject->base.source)
        warn(&heading, &subject->base, "In the base: ");
    ARRAY_PUSH(&heading.lines, NULL);
    return heading.lines.items;
}

/* Takes the subject's lines, to add more. */
static struct heading reopen(struct subject *subject)
{
    struct heading heading = {0};
    for (char **line = subject->heading; *line; line++)
        ARRAY_PUSH(&heading.lines, *line);
    free(subject->heading);
    return heading;
}

static char **finish(struct heading *heading)
{
    ARRAY_PUSH(&heading->lines, NULL);
    return heading->lines.items;
}

void heading_name_idle_threads(struct subject *subject, int64_t idle, const char *names)
{
    struct heading heading = reopen(subject);
    add_line(&heading, "Idle threads, left out: %s in %s; --all_frames shows them",
             quantity_text(idle, subject->unit, NULL).text, names);
    subject->heading = finish(&heading);
}

void heading_name_wrappers(struct subject *subject, const struct key_table *names)
{
    if (!names->keys.count || !profile_is_heap(subject->now.source->profile))
        return;
    struct short_list list = {0};
    ARRAY_EACH (name, &names->keys)
        short_list_add(&list, name->bytes);
    char *text = short_list_text(&list);
    struct heading heading = reopen(subject);
    add_line(&heading, "Charged to callers: %s; --all_frames shows them", text);
    subject->heading = finish(&heading);
    free(text);
}

void heading_free(char **heading)
{
    for (char **line = heading; line && *line; line++)
        free(*line);
    free(heading);
}
