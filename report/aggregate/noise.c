#include "report/aggregate/noise.h"

#include "report/util/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DEVIATIONS_FOR_99_PERCENT 2.576

static const char *const deviation_types[DEVIATION_PARTS] = {
    [DEVIATION_ALLOC_OBJECTS] = "alloc_objects", [DEVIATION_ALLOC_SPACE] = "alloc_space",
    [DEVIATION_INUSE_OBJECTS] = "inuse_objects", [DEVIATION_INUSE_SPACE] = "inuse_space",
    [DEVIATION_PEAK_SPACE] = "peak_space",
};

/* Of a type's total, or infinity if the file does not say. */
static double recorded_variance(struct noise_side side)
{
    int64_t deviations[DEVIATION_PARTS];
    if (!profile_number_fact(side.profile, "deviation", deviations, DEVIATION_PARTS))
        return INFINITY;
    for (size_t i = 0; i < DEVIATION_PARTS; i++)
        if (strcmp(side.profile->types.items[side.type].name, deviation_types[i]) == 0)
            return pow((double)deviations[i] * side.scale, 2);
    return INFINITY;
}

/* For alloc_space and "objects": alloc_objects. */
static uint32_t find_sibling(const struct profile *profile, const char *name, const char *suffix)
{
    char *sibling = checked_format("%.*s_%s", (int)strcspn(name, "_"), name, suffix);
    uint32_t type = profile_find_type(profile, sibling);
    free(sibling);
    return type;
}

struct noise_model noise_model_for(const struct profile *profile, uint32_t type)
{
    struct noise_model model = {type, NO_INDEX, NO_INDEX, (double)profile->period};
    if (!profile_samples_by_bytes(profile)) {
        model.count_type = profile_find_type(profile, "samples");
    } else if (profile->period > 1) {
        /* The peak has no count of blocks, but those of the same stack have much the same size. */
        const char *name = profile->types.items[type].name;
        name = text_starts_with(name, "peak_") ? "alloc" : name;
        model.space_type = find_sibling(profile, name, "space");
        if (model.space_type != NO_INDEX)
            model.count_type = find_sibling(profile, name, "objects");
    }
    return model;
}

double noise_variance(const struct noise_model *model, const struct sample *sample)
{
    if (model->count_type == NO_INDEX)
        return 0;
    double value = fabs((double)sample->values[model->type]);
    double count = fmax(fabs((double)sample->values[model->count_type]), 1);
    if (model->space_type == NO_INDEX)
        return value * value / count;

    double block_bytes = fmax(fabs((double)sample->values[model->space_type]) / count, 1);
    double block_value = model->type == model->count_type ? 1 : block_bytes;
    return value * block_value / expm1(block_bytes / model->period_bytes);
}

double noise_total_variance(const struct profile *profile, uint32_t type)
{
    /* A leak scan counts every block; only their stacks are sampled. */
    if (text_starts_with(profile->types.items[type].name, "leaked_"))
        return 0;
    struct noise_model model = noise_model_for(profile, type);
    double variance = 0;
    ARRAY_EACH (sample, &profile->samples)
        variance += noise_variance(&model, sample);
    return fmin(variance, recorded_variance((struct noise_side){profile, type, 1}));
}

/* A process's later dump counts the earlier one's allocations again. */
static bool repeats_samples(struct noise_side earlier, struct noise_side later)
{
    const char *process = profile_fact(earlier.profile, "process");
    const char *later_process = profile_fact(later.profile, "process");
    return process && later_process && strcmp(process, later_process) == 0 &&
           text_starts_with(later.profile->types.items[later.type].name, "alloc_") &&
           !profile_fact(earlier.profile, "resets");
}

struct noise_comparison noise_compare(struct noise_side earlier, struct noise_side later)
{
    struct noise_comparison comparison = {repeats_samples(earlier, later), INFINITY};
    double before = recorded_variance(earlier), after = recorded_variance(later);
    if (isfinite(before) && isfinite(after))
        comparison.variance_limit = noise_change_variance(comparison, before, after);
    return comparison;
}

double noise_change_variance(struct noise_comparison comparison, double earlier_variance,
                             double later_variance)
{
    double variance = comparison.repeats_samples ? fabs(later_variance - earlier_variance)
                                                 : later_variance + earlier_variance;
    return fmin(variance, comparison.variance_limit);
}

double noise_margin_unrounded(double variance)
{
    return DEVIATIONS_FOR_99_PERCENT * sqrt(variance);
}

int64_t noise_margin(double variance)
{
    return value_round(noise_margin_unrounded(variance));
}

/* A dump's period is the one in force at its end, and may never have been used. */
static bool recorded_everything(const struct profile *profile)
{
    int64_t deviations[DEVIATION_PARTS];
    /* Where some types are named as exact, the others are not. */
    if (profile_fact(profile, "exact") ||
        !profile_number_fact(profile, "deviation", deviations, DEVIATION_PARTS))
        return false;
    for (size_t i = 0; i < DEVIATION_PARTS; i++)
        if (deviations[i])
            return false;
    return true;
}

double noise_sample_weight(const struct profile *profile, uint32_t type)
{
    struct noise_model model = noise_model_for(profile, type);
    if (model.count_type == NO_INDEX || recorded_everything(profile) ||
        text_starts_with(profile->types.items[type].name, "leaked_"))
        return 0;
    if (type != model.count_type)
        return (double)profile->period;
    if (model.space_type == NO_INDEX)
        return 1;
    double blocks = (double)profile_total(profile, type);
    double bytes = (double)profile_total(profile, model.space_type);
    return bytes > 0 ? model.period_bytes * blocks / bytes : model.period_bytes;
}

double noise_upper_margin(double variance, double sample_weight)
{
    double shift = DEVIATIONS_FOR_99_PERCENT * DEVIATIONS_FOR_99_PERCENT * sample_weight / 2;
    return shift + hypot(noise_margin_unrounded(variance), shift);
}
