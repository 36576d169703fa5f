/* A view's nodes with their own (flat) and cumulative values, sorted and trimmed, and the calls
 * between them. A stack counts once for a node or call, however often it recurs there. */
#pragma once

#include "report/aggregate/view.h"

/* Column 0 decides the order and the trimming; the others are only summed. */
enum { TABLE_MAX_COLUMNS = 3 };

struct row {
    const struct node *node;
    struct estimate flat[TABLE_MAX_COLUMNS], cum[TABLE_MAX_COLUMNS];
};

struct call {
    uint32_t caller, callee; /* Rows. */
    int64_t value;
    bool skips_rows; /* It passes through nodes that were trimmed. */
};

enum row_order {
    ORDER_FLAT,
    ORDER_CUM,
    ORDER_BOTH, /* For graphs, which need the hot functions and the paths that lead to them. */
};

struct table_limits {
    enum row_order order;
    bool drop_negative, keep_flat_nodes;
    bool drop_zero;   /* Drops rows whose value in the order's column is zero. */
    size_t row_count; /* 0 keeps all. */
    double node_fraction, edge_fraction;
};

struct table {
    ARRAY(struct row) rows;
    int64_t cutoff;
    size_t small_row_count;  /* Dropped for being below the cutoff. */
    size_t excess_row_count; /* Dropped for being past the row count. */

    ARRAY(struct call) calls; /* Largest first. */
};

struct table_limits table_limits_from(const struct options *options, size_t default_row_count);
struct table table_build(const struct view *view, struct table_limits limits);
void table_add_calls(struct table *table, const struct view *view, struct table_limits limits);
void table_free(struct table *table);
