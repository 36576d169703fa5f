/* Gives template arguments back to the functions whose instances would otherwise share a row, where
 * several of them matter: Pool<Big>::get and Pool<Small>::get. */
#pragma once

#include "report/measure.h"

/* Renames functions alike in all the subjects' profiles. Call it after the filters, whose patterns
 * are for the short names. */
void instances_keep_apart(const struct subject *subjects, size_t count);

/* Gives template arguments to the names that the pattern matches only with them, so that a name
 * from a table works in a filter. */
void instances_name_matching(struct profile *profile, const struct pattern *pattern);
