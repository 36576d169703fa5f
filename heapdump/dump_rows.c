#include "heapdump/dump_rows.h"

#include "base/age_steps.h"
#include "base/compiler.h"
#include "base/numbers.h"
#include "heapdump/block_counting.h"
#include "heapdump/deviations.h"
#include "heapdump/fit.h"
#include "heapdump/live_rows.h"
#include "heapdump/live_samples.h"
#include "heapdump/mmap_tracker.h"

enum {
    MAX_SAMPLES_IN_A_HURRY = 100000,
    MAX_OWN_LABELS = 4,
    MEDIAN = 50,
    NEARLY_ALL = 99,
};

#define NOTABLE_BYTES (256 * KIB)

struct writing {
    const struct dump_columns *dump;
    struct live_rows live;
    struct fit objects_fit, bytes_fit, peak_fit;
    bool peaks_now;               /* the heap is as large as it is known to have been */
    variance peak_variance_limit; /* 0 for none */
    variance variances[COLUMNS_WITH_DEVIATION];
    uint64_t live_weight;
    bool sums_inherited;
    struct dump_values inherited, inherited_by_age[COUNT_OF(age_steps_ns)];
};

static void add_variances(variance *sums, const struct stack_counters_row *row)
{
    uint64_t gap_bytes = row->widest_gap_bytes;
    if (!gap_bytes)
        return;
    sums[ALLOC_OBJECTS] += variance_of_count(row->alloc_objects, row->alloc_bytes, gap_bytes);
    sums[ALLOC_SPACE] += (variance)row->alloc_bytes * gap_bytes;
    sums[INUSE_OBJECTS] += variance_of_count(row->inuse_objects, row->inuse_bytes, gap_bytes);
    sums[INUSE_SPACE] += (variance)row->inuse_bytes * gap_bytes;
    sums[PEAK_SPACE] += (variance)row->peak_bytes * gap_bytes;
}

static int64_t certain_peak_bytes(const struct stack_counters_row *row)
{
    return row->widest_gap_bytes ? 0 : row->peak_bytes;
}

static void add_to_fits(const struct stack_counters_row *row, void *context)
{
    struct writing *writing = context;
    struct live_row live = live_rows_get(&writing->live, row->index);
    fit_add(&writing->objects_fit, row->inuse_objects, (int64_t)live.sampled_objects);
    fit_add(&writing->bytes_fit, row->inuse_bytes, (int64_t)live.sampled_bytes);
    fit_add(&writing->peak_fit, row->peak_bytes, certain_peak_bytes(row));
}

/* What was held down for the peak is too much for the present as well. */
static void hold_to_peak(struct writing *writing, int64_t peak_bytes)
{
    int64_t bytes = writing->bytes_fit.estimated, objects = writing->objects_fit.estimated;
    if (bytes <= peak_bytes + (int64_t)stack_counters_index_limit())
        return;
    fit_aim(&writing->bytes_fit, peak_bytes);
    fit_aim(&writing->objects_fit, (int64_t)((__int128)objects * peak_bytes / bytes));
    writing->peaks_now = true;
}

/* A few samples of half a megabyte each say little about a small heap. The allocator knows more. */
static void aim_fits(struct writing *writing, const struct occupancy *census)
{
    stack_counters_each(add_to_fits, writing);
    struct fit *peak = &writing->peak_fit;
    int64_t peak_bytes = (int64_t)stack_counters_peak_bytes();
    /* Beyond what rounding the rows explains, the peak was held to the allocator's count. */
    bool was_limited = peak_bytes + (int64_t)stack_counters_index_limit() < peak->estimated;
    if (was_limited && census)
        peak_bytes -= (int64_t)(census->known_room_bytes - census->known_bytes);
    if (was_limited) {
        /* The truth is between 0 and that count, and three deviations span it all. */
        enum { DEVIATIONS_SQUARED = 9 };
        fit_aim(peak, peak_bytes);
        writing->peak_variance_limit =
            (variance)(peak_bytes * (__int128)peak_bytes) / DEVIATIONS_SQUARED;
    }
    if (!census) {
        hold_to_peak(writing, peak_bytes);
        return;
    }
    fit_aim(&writing->objects_fit, (int64_t)census->known_blocks);
    fit_aim(&writing->bytes_fit, (int64_t)census->known_bytes);
    writing->peaks_now = (int64_t)census->known_bytes >= peak_bytes;
    stack_profile_comment(writing->dump->profile, "exact", "inuse_space inuse_objects");
}

struct labels {
    struct profile_label items[CPU_LABELS_MAX_PER_SET + MAX_OWN_LABELS];
    size_t count; /* of the program's */
};

static void add_waste(const struct writing *writing, const struct stack_counters_row *row,
                      struct labels *labels, uint64_t untouched_weight)
{
    const struct waste *waste = &row->waste;
    const uint64_t weights[DUMP_COLUMNS] = {
        [TEMPORARY_OBJECTS] = waste->sums[WASTE_TEMPORARY_OBJECTS],
        [STRICT_TEMPORARY_OBJECTS] = waste->sums[WASTE_STRICT_OBJECTS],
        [FREED_OBJECTS] = waste_freed_objects(waste),
        [REGROWN_OBJECTS] = waste->sums[WASTE_REGROWN_OBJECTS],
        [REGROWN_SPACE] = waste->sums[WASTE_REGROWN_BYTES],
        [UNTOUCHED_SPACE] = waste->sums[WASTE_UNTOUCHED_BYTES] + untouched_weight,
    };
    struct dump_values values;
    for (size_t column = 0; column < DUMP_COLUMNS; column++)
        values.of[column] = stack_counters_round(weights[column], row->stack);
    struct profile_label *own = labels->items + labels->count;
    if (waste->min_size <= waste->max_size) {
        *own++ = (struct profile_label){"min_size", NULL, (int64_t)waste->min_size, "bytes"};
        *own++ = (struct profile_label){"max_size", NULL, (int64_t)waste->max_size, "bytes"};
    }
    if (values.of[FREED_OBJECTS]) {
        *own++ = (struct profile_label){"lifetime", NULL, waste_lifetime_ns(waste, MEDIAN),
                                        "nanoseconds"};
        *own++ = (struct profile_label){"long_lifetime", NULL, waste_lifetime_ns(waste, NEARLY_ALL),
                                        "nanoseconds"};
    }
    dump_columns_add(writing->dump, row->stack, &values, labels->items,
                     (size_t)(own - labels->items));
}

/* The part's share of what the row came to. */
static int64_t share_of(int64_t value, uint64_t part_weight, uint64_t row_weight)
{
    return part_weight < row_weight ? (int64_t)((variance)value * part_weight / row_weight) : value;
}

static void add_up(struct dump_values *sum, const struct dump_values *values)
{
    for (size_t column = 0; column < DUMP_COLUMNS; column++)
        sum->of[column] += values->of[column];
}

static void add_aged(const struct writing *writing, stack_id stack, struct labels *labels,
                     const struct dump_values *values, int64_t age_ns)
{
    labels->items[labels->count] = (struct profile_label){"age", NULL, age_ns, "nanoseconds"};
    dump_columns_add(writing->dump, stack, values, labels->items, labels->count + 1);
}

static bool is_summed(const struct writing *writing, const struct stack_counters_row *row)
{
    return writing->sums_inherited && !row->alloc_objects && !row->labels &&
           size_max(row->inuse_bytes, row->peak_bytes) < NOTABLE_BYTES;
}

static void add_ages(struct writing *writing, const struct stack_counters_row *row,
                     struct labels *labels, const struct dump_values *whole)
{
    struct live_row live = live_rows_get(&writing->live, row->index);
    for (const struct aged_part *part = live_rows_part(&writing->live, live.first_part); part;
         part = live_rows_part(&writing->live, part->next)) {
        const struct dump_values values = {{
            [AGED_OBJECTS] =
                share_of(whole->of[INUSE_OBJECTS], part->weight.objects, row->live.objects),
            [AGED_SPACE] = share_of(whole->of[INUSE_SPACE], part->weight.bytes,
                                    row->live.bytes - live.absent_bytes * WEIGHT_ONE),
        }};
        size_t step = 0;
        while (age_steps_ns[step] < part->age_ns)
            step++;
        if (is_summed(writing, row))
            add_up(&writing->inherited_by_age[step], &values);
        else
            add_aged(writing, row->stack, labels, &values, part->age_ns);
    }
}

static int64_t without(int64_t bytes, uint64_t absent_bytes)
{
    return bytes - (int64_t)size_min(bytes, absent_bytes);
}

static void add_row(const struct stack_counters_row *row, void *context)
{
    struct writing *writing = context;
    struct live_row live = live_rows_get(&writing->live, row->index);
    struct dump_values values = {{
        [ALLOC_OBJECTS] = row->alloc_objects,
        [ALLOC_SPACE] = row->alloc_bytes,
        [INUSE_OBJECTS] =
            fit_apply(&writing->objects_fit, row->inuse_objects, (int64_t)live.sampled_objects),
        [INUSE_SPACE] =
            without(fit_apply(&writing->bytes_fit, row->inuse_bytes, (int64_t)live.sampled_bytes),
                    live.absent_bytes),
        [PEAK_SPACE] =
            without(fit_apply(&writing->peak_fit, row->peak_bytes, certain_peak_bytes(row)),
                    live.absent_bytes),
    }};
    if (writing->peaks_now)
        values.of[PEAK_SPACE] = values.of[INUSE_SPACE];
    struct labels labels;
    labels.count = cpu_labels_read(row->labels, labels.items);
    if (is_summed(writing, row)) {
        add_up(&writing->inherited, &values);
    } else {
        dump_columns_add(writing->dump, row->stack, &values, labels.items, labels.count);
        add_waste(writing, row, &labels, live.untouched_bytes + live.absent_bytes * WEIGHT_ONE);
    }
    add_ages(writing, row, &labels, &values);
    add_variances(writing->variances, row);
    writing->live_weight += row->live.bytes;
}

static void add_inherited(const struct writing *writing)
{
    struct labels labels = {.count = 0};
    dump_columns_add(writing->dump, STACK_INHERITED_ID, &writing->inherited, NULL, 0);
    for (size_t step = 0; step < COUNT_OF(age_steps_ns); step++)
        add_aged(writing, STACK_INHERITED_ID, &labels, &writing->inherited_by_age[step],
                 age_steps_ns[step]);
}

/* What is live although no sample stands for it. */
static void add_unsampled(const struct writing *writing)
{
    const struct dump_values values = {{
        [INUSE_OBJECTS] = writing->objects_fit.wanted,
        [INUSE_SPACE] = writing->bytes_fit.wanted,
        [PEAK_SPACE] = writing->peaks_now ? writing->bytes_fit.wanted : 0,
    }};
    dump_columns_add(writing->dump, STACK_UNSAMPLED_ID, &values, NULL, 0);
}

uint64_t dump_rows_add(const struct dump_columns *dump, struct dump_rows_request request)
{
    struct writing writing = {.dump = dump, .sums_inherited = request.sums_inherited};
    bool has_ages = !(request.is_in_a_hurry && live_samples_limit() > MAX_SAMPLES_IN_A_HURRY) &&
                    live_rows_collect(&writing.live, !request.is_in_a_hurry);
    if (has_ages) {
        stack_profile_comment(dump->profile, "ages", "1");
        mmap_tracker_add_to_rows(&writing.live);
    }
    aim_fits(&writing, has_ages ? request.census : NULL);
    if (request.resets)
        stack_counters_each_and_reset(add_row, &writing);
    else
        stack_counters_each(add_row, &writing);
    add_inherited(&writing);
    add_unsampled(&writing);
    if (writing.peak_variance_limit && writing.variances[PEAK_SPACE] > writing.peak_variance_limit)
        writing.variances[PEAK_SPACE] = writing.peak_variance_limit;
    deviations_add(dump->profile, writing.variances);
    /* As in the child of a fork, where only the inherited blocks are estimates. */
    if (byte_sampler_rate_now() == SAMPLE_RATE_EXACT && !writing.variances[ALLOC_SPACE] &&
        block_counting_widest_interval_bytes() > 1)
        stack_profile_comment(dump->profile, "exact", "alloc_space alloc_objects");
    if (labelled_stacks_have_lost_labels())
        stack_profile_comment(dump->profile, "warning",
                              "There were so many pairs of a stack and labels that later ones "
                              "were counted without their labels.");
    live_rows_free(&writing.live);
    return writing.live_weight;
}
