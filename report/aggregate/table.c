#include "report/aggregate/table.h"

#include "base/sort.h"

#include <stdlib.h>
#include <string.h>

/* Under ORDER_BOTH, how much more a value counts in the function that spent it. */
enum { FLAT_WEIGHT = 20 };

struct table_limits table_limits_from(const struct options *options, size_t default_row_count)
{
    struct table_limits limits = {
        .order = options->by_cum ? ORDER_CUM : ORDER_FLAT,
        .drop_negative = options->drop_negative,
        .keep_flat_nodes = options->keep_flat_nodes,
    };
    if (options->trim) {
        limits.row_count = options->node_count == NODE_COUNT_UNSET ? default_row_count
                                                                   : (size_t)options->node_count;
        limits.node_fraction = options->node_fraction;
        limits.edge_fraction = options->edge_fraction;
    }
    return limits;
}

static struct row *sum_rows(const struct view *view)
{
    struct row *rows = checked_calloc(view->nodes.count, sizeof(*rows));
    const struct trace **last_traces = checked_calloc(view->nodes.count, sizeof(void *));
    for (size_t i = 0; i < view->nodes.count; i++)
        rows[i].node = &view->nodes.items[i];
    ARRAY_EACH (trace, &view->traces) {
        for (size_t depth = 0; depth < trace->depth; depth++) {
            uint32_t node = trace->nodes[depth];
            if (last_traces[node] == trace)
                continue;
            last_traces[node] = trace;
            for (size_t column = 0; column < view->shape.column_count; column++) {
                estimate_add(&rows[node].cum[column], trace->columns[column]);
                if (!depth)
                    estimate_add(&rows[node].flat[column], trace->columns[column]);
            }
        }
    }
    free(last_traces);
    return rows;
}

static int compare_magnitudes(int64_t a, int64_t b)
{
    return COMPARE(llabs(b), llabs(a));
}

static int64_t rank_of(const struct row *row, enum row_order order)
{
    int64_t flat = llabs(row->flat[0].value), cum = llabs(row->cum[0].value);
    if (order == ORDER_BOTH)
        return value_add(value_scale(flat, FLAT_WEIGHT), cum);
    return order == ORDER_CUM ? cum : flat;
}

static int compare_rows(const void *left, const void *right, void *wanted)
{
    const struct row *a = left, *b = right;
    enum row_order first = *(enum row_order *)wanted;
    int order = compare_magnitudes(rank_of(a, first), rank_of(b, first));
    if (!order)
        order = compare_magnitudes(rank_of(a, ORDER_BOTH), rank_of(b, ORDER_BOTH));
    return order ? order : strcmp(a->node->name, b->node->name);
}

struct table table_build(const struct view *view, struct table_limits limits)
{
    struct table table = {
        .rows.items = sum_rows(view),
        .cutoff = value_scale(view_magnitude(view, 0), limits.node_fraction),
    };
    for (size_t i = 0; i < view->nodes.count; i++) {
        struct row row = table.rows.items[i];
        int64_t flat = row.flat[0].value, cum = row.cum[0].value;
        if ((!flat && !cum) || (limits.drop_zero && !rank_of(&row, limits.order)) ||
            (limits.drop_negative && (flat ? flat : cum) < 0))
            continue;
        if (llabs(cum) < table.cutoff && llabs(flat) < table.cutoff &&
            !(limits.keep_flat_nodes && flat))
            table.small_row_count++;
        else
            table.rows.items[table.rows.count++] = row;
    }
    qsort_r(table.rows.items, table.rows.count, sizeof(struct row), compare_rows, &limits.order);
    if (limits.row_count && table.rows.count > limits.row_count) {
        table.excess_row_count = table.rows.count - limits.row_count;
        table.rows.count = limits.row_count;
    }
    return table;
}

struct call_counter {
    struct table *table;
    struct key_table pairs;
    ARRAY(const struct trace *) last_traces; /* For each call. */
};

static void count_call(struct call_counter *counter, const struct trace *trace, struct call call)
{
    uint32_t pair[] = {call.caller, call.callee};
    uint32_t index = key_table_add(&counter->pairs, pair, sizeof(pair));
    if (index == counter->last_traces.count) {
        ARRAY_PUSH(&counter->table->calls, call);
        ARRAY_PUSH(&counter->last_traces, trace);
    } else if (counter->last_traces.items[index] != trace) {
        struct call *sum = &counter->table->calls.items[index];
        sum->value = value_add(sum->value, call.value);
        sum->skips_rows |= call.skips_rows;
        counter->last_traces.items[index] = trace;
    }
}

static void count_calls(struct call_counter *counter, const struct trace *trace,
                        const uint32_t *row_of_node)
{
    struct call call = {.callee = NO_INDEX, .value = trace->columns[0].value};
    for (size_t depth = 0; depth < trace->depth; depth++) {
        call.caller = row_of_node[trace->nodes[depth]];
        if (call.caller == NO_INDEX) {
            call.skips_rows = true;
            continue;
        }
        if (call.callee != NO_INDEX && call.callee != call.caller)
            count_call(counter, trace, call);
        call.callee = call.caller;
        call.skips_rows = false;
    }
}

static int compare_calls(const void *left, const void *right)
{
    const struct call *a = left, *b = right;
    int order = compare_magnitudes(a->value, b->value);
    if (order)
        return order;
    if (a->caller != b->caller)
        return COMPARE(a->caller, b->caller);
    return COMPARE(a->callee, b->callee);
}

void table_add_calls(struct table *table, const struct view *view, struct table_limits limits)
{
    uint32_t *row_of_node = checked_calloc(view->nodes.count, sizeof(*row_of_node));
    for (size_t i = 0; i < view->nodes.count; i++)
        row_of_node[i] = NO_INDEX;
    for (size_t i = 0; i < table->rows.count; i++)
        row_of_node[table->rows.items[i].node - view->nodes.items] = i;

    struct call_counter counter = {.table = table};
    ARRAY_RESERVE(&table->calls, 1);
    ARRAY_RESERVE(&counter.last_traces, 1);
    ARRAY_EACH (trace, &view->traces)
        count_calls(&counter, trace, row_of_node);
    qsort(table->calls.items, table->calls.count, sizeof(struct call), compare_calls);

    int64_t cutoff = value_scale(view_magnitude(view, 0), limits.edge_fraction);
    while (table->calls.count &&
           llabs(table->calls.items[table->calls.count - 1].value) < (cutoff ? cutoff : 1))
        table->calls.count--;
    key_table_free(&counter.pairs);
    free(counter.last_traces.items);
    free(row_of_node);
}

void table_free(struct table *table)
{
    free(table->rows.items);
    free(table->calls.items);
}
