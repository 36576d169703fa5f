/* Gives template arguments back to the functions whose instances would otherwise share a row, where
 * several of them matter: Pool<Big>::get and Pool<Small>::get. */
#pragma once

#include "report/measure.h"

/* The instances that matter. Starts as all zero. */
struct instances {
    struct key_table names, templates;
    ARRAY(size_t) counts; /* For each template. */
};

/* These two read only the function's `name` and `system_name`. The second returns a name to free,
 * or NULL unless several instances of the function's template were added. */
void instances_add(struct instances *notables, const struct function *function);
char *instances_distinct_name(const struct instances *notables, const struct function *function);
void instances_free(struct instances *notables);

/* Renames functions alike in all the subjects' profiles. Call it after the filters, whose patterns
 * are for the short names. */
void instances_keep_apart(const struct subject *subjects, size_t count);

/* Gives template arguments to the names that the pattern matches only with them, so that a name
 * from a table works in a filter. */
void instances_name_matching(struct profile *profile, const struct pattern *pattern);
