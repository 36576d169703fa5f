/* Drops samples and frames: what the filter flags ask for, and the profile's own drop_frames. */
#pragma once

#include "report/aggregate/wrappers.h"
#include "report/cli/options.h"
#include "report/model/profile.h"

/* Replaces a named profile by what is left of it. A sample that loses all frames keeps its value.
 * `wrappers` may be NULL if the filters neither tidy nor charge callers. Returns whether any sample
 * was in focus, even if it was then ignored. */
bool profile_filter(struct profile **profile, const struct filters *filters,
                    const struct wrappers *wrappers);

/* Whether the filters can change a total. */
bool filters_drop_samples(const struct filters *filters);
