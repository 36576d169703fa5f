/* Heap dumps that count from zero again, as in continuous mode or after an exec, and their sum. */
#pragma once

#include "report/model/profile.h"

/* Adds to a process's newest dump what an older one has counted, and maybe takes over its peak.
 * The older one is left with only those values. */
void intervals_add_older(struct profile *newest, struct profile *older, bool has_peak);

/* A clause that says which part of the run this type lacks, or NULL. */
const char *intervals_shortfall(const struct profile *profile, uint32_t type);
