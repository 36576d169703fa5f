#include "report/threshold.h"

#include "report/aggregate/noise.h"
#include "report/subject.h"

#include <stdlib.h>

static bool applies_to(const struct threshold *threshold, const struct subject *subject)
{
    if (threshold->is_percent || threshold->amount == 0)
        return true;
    if (!threshold->unit)
        return !subject->unit || subject->unit->dimension == DIMENSION_BYTES;
    return subject->unit && subject->unit->dimension == threshold->unit->dimension;
}

bool threshold_fits(const struct report *report, struct error *error)
{
    const struct threshold *threshold = &report->options->threshold;
    ARRAY_EACH (subject, &report->subjects)
        if (threshold->text && !applies_to(threshold, subject))
            return FAIL(error,
                        "--threshold=%s does not fit %s, which is in %s; give it such a "
                        "unit, or a percentage",
                        threshold->text, subject->type_name, subject->unit_name);
    return true;
}

static double allowed_growth(const struct threshold *threshold, const struct subject *subject)
{
    if (threshold->is_percent)
        return threshold->amount / 100 * (double)llabs(subject->base.total.value);
    if (!subject->unit)
        return threshold->amount;
    return threshold->amount * (threshold->unit ? threshold->unit->size : 1) / subject->unit->size;
}

static bool grew_too_much(const struct report *report, const struct subject *subject)
{
    const struct threshold *threshold = &report->options->threshold;
    struct estimate before = subject->base.total, after = subject->now.total;
    int64_t growth = value_add(after.value, -before.value);
    if ((double)growth <= allowed_growth(threshold, subject))
        return false;

    int64_t margin = noise_margin(
        change_variance(&subject->base, before.variance, &subject->now, after.variance));
    if (growth <= margin) {
        notice("%s grew by %s, past the threshold of %s but within the sampling noise of %s; "
               "sample more densely to tell",
               subject->type_name, subject_text(report, subject, growth).text, threshold->text,
               subject_text(report, subject, margin).text);
        return false;
    }
    notice("%s grew by %s, from %s to %s, past the threshold of %s", subject->type_name,
           subject_text(report, subject, growth).text,
           subject_text(report, subject, before.value).text,
           subject_text(report, subject, after.value).text, threshold->text);
    return true;
}

bool threshold_is_exceeded(const struct report *report)
{
    bool exceeded = false;
    ARRAY_EACH (subject, &report->subjects)
        exceeded |= report->options->threshold.text && grew_too_much(report, subject);
    return exceeded;
}
