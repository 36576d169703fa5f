/* How far sampling may have put a value from the truth.
 *
 * Time: n samples are a Poisson count, so a value v has variance v * v / n.
 * Heap: a block of s bytes is sampled with probability p = 1 - exp(-s / period) and then counts
 * 1 / p times, so each block adds (1 - p) / p times the square of its own value. A period that
 * widened during the run is taken at its widest, which overstates the noise. So hprof's dumps
 * record the deviation of each total, and no part of a total is taken to vary by more. */
#pragma once

#include "report/model/profile.h"

struct noise_model {
    uint32_t type;
    uint32_t count_type; /* Counts samples or blocks; NO_INDEX if values are taken for exact. */
    uint32_t space_type; /* NO_INDEX unless sampling is by bytes. */
    double period_bytes;
};

struct noise_model noise_model_for(const struct profile *profile, uint32_t type);
double noise_variance(const struct noise_model *model, const struct sample *sample);
double noise_total_variance(const struct profile *profile, uint32_t type);

/* What holds for every difference between two profiles' estimates. */
struct noise_comparison {
    bool repeats_samples;  /* The later profile holds the earlier one's, and those cancel. */
    double variance_limit; /* Infinite if the files state none. */
};

struct noise_side {
    const struct profile *profile;
    uint32_t type;
    double scale;
};

struct noise_comparison noise_compare(struct noise_side earlier, struct noise_side later);
double noise_change_variance(struct noise_comparison comparison, double earlier_variance,
                             double later_variance);

/* Sampling alone stays within this of the truth 99 times in 100. */
double noise_margin_unrounded(double variance);
int64_t noise_margin(double variance);

/* What one more sample would add to a total of this type; 0 if everything was recorded. */
double noise_sample_weight(const struct profile *profile, uint32_t type);
/* How far the truth may lie above an estimate. Unlike the margin, it is not 0 where no sample fell:
 * it is the upper end of the score interval for a Poisson count. */
double noise_upper_margin(double variance, double sample_weight);
