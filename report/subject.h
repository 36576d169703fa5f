/* What printers need of a subject: its values, the total for percentages, noise, and text. */
#pragma once

#include "report/report.h"

/* A view whose column 0 is the subject minus its base, if it has one. */
struct view *subject_view(const struct subject *subject, struct view_shape shape);

/* What percentages in that view are taken of. */
int64_t subject_whole(const struct report *report, const struct subject *subject,
                      const struct view *view);

/* The variance of the difference of two estimates from these measures. */
double change_variance(const struct measure *before, double before_variance,
                       const struct measure *after, double after_variance);

struct short_text subject_text(const struct report *report, const struct subject *subject,
                               int64_t value);
struct short_text subject_change_text(const struct report *report, const struct subject *subject,
                                      int64_t change);

/* A new profile with all of the subject's sample types: the subject minus its base, by address. */
struct profile *subject_net_profile(const struct subject *subject);
