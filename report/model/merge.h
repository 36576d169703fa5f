/* Adds profiles up, in memory proportional to the number of distinct stacks. */
#pragma once

#include "report/model/profile.h"

/* Whether the two measure the same thing: both CPU time, or both the heap. */
bool profiles_same_kind(const struct profile *a, const struct profile *b);

/* Adds `from`, times the factor. Types are matched by name, and those that `into` lacks are added.
 * Facts that describe one file or process survive only in a merge into an empty profile. */
void profile_merge(struct profile *into, const struct profile *from, double factor);

/* Everything but the samples and their locations. Mappings and functions may get other indexes. */
struct profile_copier {
    struct profile *into;
    const struct profile *from;
    uint32_t *types, *mappings, *functions; /* Indexes in `into`. */
};

struct profile_copier profile_copier_start(struct profile *into, const struct profile *from);
/* Takes a location in terms of `from`, and returns its index in `into`. */
uint32_t profile_copier_add_location(const struct profile_copier *copier, struct location location);
void profile_copier_finish(struct profile_copier *copier);
