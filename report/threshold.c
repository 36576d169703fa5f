#include "report/threshold.h"

#include "report/aggregate/filter.h"
#include "report/aggregate/noise.h"
#include "report/load/intervals.h"
#include "report/subject.h"
#include "report/util/text.h"

#include <stdlib.h>

static bool applies_to(const struct options *options, const struct subject *subject)
{
    const struct threshold *threshold = &options->threshold;
    if (threshold->is_percent || threshold->amount == 0)
        return subject->type_was_chosen || !options->sample_index;
    if (!threshold->unit)
        return !subject->unit || subject->unit->dimension == DIMENSION_BYTES;
    return subject->unit && subject->unit->dimension == threshold->unit->dimension;
}

bool threshold_fits(const struct report *report, struct error *error)
{
    const struct threshold *threshold = &report->options->threshold;
    if (threshold->text && report->options->normalize &&
        !filters_drop_samples(&report->options->filters))
        return FAIL(error, "--normalize makes the totals equal, so --threshold would always pass; "
                           "choose a share of them with --focus");
    ARRAY_EACH (subject, &report->subjects)
        if (!threshold->text || applies_to(report->options, subject))
            return true;
    return FAIL(error,
                "--threshold=%s does not fit %s, which is in %s; give it such a unit, or a "
                "percentage",
                threshold->text, report->subjects.items->type_name,
                report->subjects.items->unit_name);
}

static double allowed_amount(const struct threshold *threshold, const struct subject *subject)
{
    if (threshold->is_percent)
        return threshold->amount / 100 * (double)llabs(subject->base.total.value);
    if (!subject->unit)
        return threshold->amount;
    return threshold->amount * (threshold->unit ? threshold->unit->size : 1) / subject->unit->size;
}

static int64_t margin_of(const struct threshold *threshold, const struct subject *subject)
{
    const struct measure *now = &subject->now, *base = &subject->base;
    double variance = base->source
                          ? change_variance(base, base->total.variance, now, now->total.variance)
                          : now->total.variance;
    double margin = noise_upper_margin(
        variance, noise_sample_weight(now->source->profile, now->type) * now->scale);
    /* A percentage of an estimate is an estimate too. */
    if (threshold->is_percent)
        margin += threshold->amount / 100 * noise_margin_unrounded(base->total.variance);
    return value_round(margin);
}

static bool is_complete(const struct measure *measure, const struct path_list *paths)
{
    const struct source *source = measure->source;
    if (!source)
        return true;
    const char *type_name = source->profile->types.items[measure->type].name;
    /* A leak scan sees every block, sampled or not. */
    bool needs_samples = !text_starts_with(type_name, "leaked_");
    const char *shortfall = intervals_shortfall(source->profile, measure->type);
    if (source->has_checkpoint)
        notice("--threshold cannot pass: %s holds a checkpoint, so its process was killed, is "
               "still running, or exits past libc, as Go does",
               source->path);
    else if (source->has_crash)
        notice("--threshold cannot pass: %s is of a process that crashed", source->path);
    else if (shortfall)
        notice("--threshold cannot pass: in %s, %s", source->path, shortfall);
    else if (source->exec_count == source->file_count)
        notice("--threshold cannot pass: %s ends at an exec, and the next program left no profile",
               source->path);
    else if (source->is_empty && needs_samples)
        notice("--threshold cannot pass: %s has no samples, so nothing was measured", source->path);
    else if (source->partial_types & source_type_bit(measure->type))
        notice("--threshold cannot pass: some of the files added to %s do not record %s",
               source->path, type_name);
    else if (paths->children.count)
        notice("--threshold cannot pass: %s leaves out child processes; add --children",
               source->path);
    else if (paths->has_strange_ranks)
        notice("--threshold cannot pass: %s leaves out ranks that seem to be of another job; name "
               "the files that count, or give each job its own name",
               source->path);
    else
        return true;
    return false;
}

static const char *remedy_for_noise(const struct subject *subject)
{
    return profile_samples_by_bytes(subject->now.source->profile)
               ? "record every allocation, with hprof run --exact or HEAP_PROFILE_SAMPLE_INTERVAL=1"
               : "run longer, raise CPUPROFILE_FREQUENCY, or allow more";
}

static bool subject_passes(const struct report *report, const struct subject *subject)
{
    const struct threshold *threshold = &report->options->threshold;
    if (!is_complete(&subject->now, &report->paths) ||
        !is_complete(&subject->base, &report->base_paths))
        return false;
    int64_t before = subject->base.total.value, after = subject->now.total.value;
    int64_t amount = value_add(after, -before), margin = margin_of(threshold, subject);
    double allowed = allowed_amount(threshold, subject);
    if ((double)value_add(amount, margin) <= allowed)
        return true;

    struct short_text amount_text = subject_text(report, subject, amount);
    if ((double)value_add(amount, -margin) <= allowed)
        notice("too noisy to decide: %s %s %s, give or take %s of sampling noise, and the "
               "threshold is %s; %s",
               subject->type_name, subject->base.source ? "changed by" : "is", amount_text.text,
               subject_text(report, subject, margin).text, threshold->text,
               remedy_for_noise(subject));
    else if (subject->base.source)
        notice("%s grew by %s, from %s to %s, past the threshold of %s", subject->type_name,
               amount_text.text, subject_text(report, subject, before).text,
               subject_text(report, subject, after).text, threshold->text);
    else
        notice("%s is %s, past the threshold of %s", subject->type_name, amount_text.text,
               threshold->text);
    return false;
}

bool threshold_passes(const struct report *report)
{
    const struct threshold *threshold = &report->options->threshold;
    bool passes = true;
    ARRAY_EACH (subject, &report->subjects)
        if (threshold->text && applies_to(report->options, subject))
            passes &= subject_passes(report, subject);
    if (!passes || !threshold->text || !report->has_missed_focus)
        return passes;
    notice("--threshold cannot pass: the filters match nothing, so nothing was measured");
    return false;
}
