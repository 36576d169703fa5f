/* Stacks by name instead of by address, with a column of values for each profile shown. Equal names
 * meet here, which is what lets profiles of different builds be compared. */
#pragma once

#include "report/cli/options.h"
#include "report/model/profile.h"

/* A function, file, line or address. Its strings are safe to print. */
struct node {
    const char *name;     /* What a row shows. */
    const char *function; /* The rest describe its first appearance. */
    const char *file, *module;
    uint64_t module_offset;
    uint32_t line;
    bool seen_inlined, seen_called;
};

struct estimate {
    int64_t value;
    double variance;
};

struct trace {
    const uint32_t *nodes; /* Leaf first. */
    uint32_t depth;
    const char *labels; /* Lines of "KEY: VALUE", if the view keeps them. */
    struct estimate *columns;
};

struct view_shape {
    enum granularity granularity;
    size_t column_count;
    bool keeps_labels;
};

struct view {
    struct view_shape shape;
    ARRAY(struct node) nodes;
    ARRAY(struct trace) traces;
    struct key_table node_names, trace_keys, strings;
    struct arena estimates;
};

struct view *view_new(struct view_shape shape);
void view_free(struct view *view);

/* Adds one sample type of a named profile to a column, times the factor. */
void view_add(struct view *view, size_t column, const struct profile *profile, uint32_t type,
              double factor);

/* Puts the traces in order of a column's magnitude. Nothing may be added afterwards. */
void view_sort_traces(struct view *view, size_t column);

/* The sum of the magnitudes of a column's traces. */
int64_t view_magnitude(const struct view *view, size_t column);

/* " (inline)", " (partial-inline)" or "". */
const char *node_inline_note(const struct node *node);

static inline void estimate_add(struct estimate *sum, struct estimate part)
{
    *sum = (struct estimate){value_add(sum->value, part.value), sum->variance + part.variance};
}
