/* The two forms of holders: a tree for a reader, and a profile whose stacks are the paths. */
#pragma once

#include "report/holders/graph.h"
#include "report/model/profile.h"

#include <stdio.h>

/* Paths with less than that fraction of the heap are summed up. */
void holders_print(FILE *out, const struct holders *holders, double least_fraction);

struct profile *holders_profile(const struct holders *holders);
/* The way back. Free the holders afterwards. */
void holders_from_profile(struct holders *holders, const struct profile *profile);
