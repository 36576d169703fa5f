/* The heap is cut into SHARES equal shares. A stack that holds a share or more is written as it is.
 * The bytes of the smaller ones are laid end to end, and each share of them goes to the stack at a
 * random point in it. So every stack keeps its expected size, and the total is within a share. */
#include "heapdump/live_checkpoint.h"

#include "base/compiler.h"
#include "base/hash.h"
#include "heapdump/block_counting.h"
#include "heapdump/deviations.h"
#include "heapdump/dump_facts.h"
#include "heapdump/stack_counters.h"

enum { SHARES = 512 };

struct writing {
    struct stack_profile *profile;
    uint64_t estimated_bytes, possible_bytes, share_bytes;
    uint64_t laid_bytes, points, point_bytes;
    variance variances[COLUMNS_WITH_DEVIATION];
};

static void draw_point(struct writing *writing)
{
    uint64_t random = hash_mix(writing->estimated_bytes + writing->points * HASH_GOLDEN_STEP);
    writing->point_bytes = writing->points++ * writing->share_bytes + random % writing->share_bytes;
}

/* Returns the bytes that a small stack is to show. */
static uint64_t lay(struct writing *writing, uint64_t bytes)
{
    uint64_t shown_bytes = 0;
    for (writing->laid_bytes += bytes; writing->point_bytes < writing->laid_bytes;
         draw_point(writing))
        shown_bytes += writing->share_bytes;
    return shown_bytes;
}

static void add_row(struct writing *writing, uint32_t index, uint64_t bytes,
                    uint64_t added_gap_bytes)
{
    struct stack_counters_row row = stack_counters_read_row(index);
    if (row.inuse_bytes <= 0)
        return;
    bytes = (variance)bytes * writing->possible_bytes / writing->estimated_bytes;
    int64_t objects = (int64_t)size_max((variance)row.inuse_objects * bytes / row.inuse_bytes, 1);
    struct profile_label labels[CPU_LABELS_MAX_PER_SET];
    stack_profile_add(writing->profile, row.stack, (const int64_t[]){objects, (int64_t)bytes},
                      labels, cpu_labels_read(row.labels, labels));
    uint64_t gap_bytes = row.widest_gap_bytes + added_gap_bytes;
    writing->variances[INUSE_OBJECTS] += variance_of_count(objects, (int64_t)bytes, gap_bytes);
    writing->variances[INUSE_SPACE] += (variance)bytes * gap_bytes;
}

static void offer_row(uint32_t index, uint64_t bytes, void *context)
{
    struct writing *writing = context;
    if (bytes >= writing->share_bytes)
        add_row(writing, index, bytes, 0);
    else if ((bytes = lay(writing, bytes)))
        add_row(writing, index, bytes, writing->share_bytes);
}

int live_checkpoint_write(int descriptor, int64_t start_ns, unsigned number)
{
    uint64_t live_bytes = size_max(stack_counters_read_totals().live / WEIGHT_ONE, 1);
    struct writing writing = {
        .estimated_bytes = live_bytes,
        .possible_bytes = size_min(live_bytes, stack_counters_peak_bytes()),
        .share_bytes = live_bytes / SHARES + 1,
    };
    const struct profile_value_type types[] = {dump_column_types[INUSE_OBJECTS],
                                               dump_column_types[INUSE_SPACE]};
    const struct profile_header header = {
        .sample_types = types,
        .sample_type_count = COUNT_OF(types),
        .default_sample_type = dump_column_types[INUSE_SPACE].type,
        .period_type = {"space", "bytes"},
        .period = (int64_t)size_max(block_counting_widest_interval_bytes(), writing.share_bytes),
        .start_ns = start_ns,
        .reason = "checkpoint",
    };
    struct stack_profile *profile = writing.profile = stack_profile_begin(descriptor, &header);
    stack_profile_comment(
        profile, "warning",
        "The heap grew faster than a whole dump could be written, so this one has "
        "only live blocks. --alloc_space shows the whole dump before it, if there is one.");
    dump_facts_add_common(profile, number);
    draw_point(&writing);
    stack_counters_each_live(offer_row, &writing);
    deviations_add(profile, writing.variances);
    return stack_profile_finish(profile);
}
