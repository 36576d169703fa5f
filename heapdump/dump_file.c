#include "heapdump/dump_file.h"

#include "base/compiler.h"
#include "base/numbers.h"
#include "heapdump/resident.h"
#include "heapdump/stack_counters.h"
#include "heapdump/timeline.h"
#include "sampler/python/small_objects.h"
#include "sampler/stack/stack_profile.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_NUMBER_BYTES = sizeof "18446744073709551615" };

enum column {
    ALLOC_OBJECTS,
    ALLOC_SPACE,
    INUSE_OBJECTS,
    INUSE_SPACE,
    PEAK_SPACE,
    LEAKED_OBJECTS,
    LEAKED_SPACE,
    COLUMNS_WITH_LEAKS,
    COLUMNS_WITHOUT_LEAKS = LEAKED_OBJECTS,
};

static const struct profile_value_type sample_types[] = {
    [ALLOC_OBJECTS] = {"alloc_objects", "count"}, [ALLOC_SPACE] = {"alloc_space", "bytes"},
    [INUSE_OBJECTS] = {"inuse_objects", "count"}, [INUSE_SPACE] = {"inuse_space", "bytes"},
    [PEAK_SPACE] = {"peak_space", "bytes"},       [LEAKED_OBJECTS] = {"leaked_objects", "count"},
    [LEAKED_SPACE] = {"leaked_space", "bytes"},
};

/* Integers, because the program's floating-point flags are not ours to touch. */
typedef unsigned __int128 variance;

struct dump {
    struct stack_profile *profile;
    variance variances[COLUMNS_WITHOUT_LEAKS];
};

/* As if every block had the mean size. */
static variance variance_of_count(int64_t objects, int64_t bytes, uint64_t gap_bytes)
{
    return objects ? (variance)objects * gap_bytes / size_max(bytes / objects, 1) : 0;
}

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

static uint64_t square_root(variance square)
{
    uint64_t root = 0;
    for (uint64_t bit = UINT64_MAX / 2 + 1; bit; bit >>= 1) {
        if ((variance)(root | bit) * (root | bit) <= square)
            root |= bit;
    }
    return root;
}

static void add_deviations(const struct dump *dump)
{
    char text[COLUMNS_WITHOUT_LEAKS * MAX_NUMBER_BYTES + 1], *end = text;
    for (size_t column = 0; column < COLUMNS_WITHOUT_LEAKS; column++)
        end += snprintf(end, text + sizeof text - end, "%" PRIu64 " ",
                        square_root(dump->variances[column]));
    end[-1] = '\0';
    stack_profile_comment(dump->profile, "deviation", text);
}

static void add_row(const struct stack_counters_row *row, void *context)
{
    struct dump *dump = context;
    const int64_t values[COLUMNS_WITH_LEAKS] = {
        [ALLOC_OBJECTS] = row->alloc_objects, [ALLOC_SPACE] = row->alloc_bytes,
        [INUSE_OBJECTS] = row->inuse_objects, [INUSE_SPACE] = row->inuse_bytes,
        [PEAK_SPACE] = row->peak_bytes,
    };
    stack_profile_add(dump->profile, row->stack, values, NULL, 0);
    add_variances(dump->variances, row);
}

static void add_ledger(struct stack_profile *profile, bool resets)
{
    struct dump dump = {.profile = profile};
    if (resets)
        stack_counters_each_and_reset(add_row, &dump);
    else
        stack_counters_each(add_row, &dump);
    add_deviations(&dump);
}

static void add_leak(struct stack_profile *profile, const struct heap_leak *leak)
{
    const int64_t values[COLUMNS_WITH_LEAKS] = {
        [LEAKED_OBJECTS] = (int64_t)leak->blocks, [LEAKED_SPACE] = (int64_t)leak->bytes};
    const struct profile_label labels[] = {
        {.key = "leak", .text = leak->indirect ? "indirect" : "direct"},
        {.key = "kept_bytes", .number = (int64_t)leak->kept_bytes, .unit = "bytes"},
        {.key = "kept_blocks", .number = (int64_t)leak->kept_blocks, .unit = "count"},
    };
    stack_profile_add(profile, leak->unsampled ? STACK_UNSAMPLED_ID : leak->stack, values, labels,
                      leak->indirect ? 1 : COUNT_OF(labels));
}

static void add_resident_split(struct stack_profile *profile)
{
    struct resident_split split;
    if (!resident_measure(&split))
        return;
    char text[3 * MAX_NUMBER_BYTES];
    snprintf(text, sizeof text, "%zu %zu %zu", split.live_bytes, split.free_bytes,
             split.other_bytes);
    stack_profile_comment(profile, "resident", text);
}

static void add_timeline(struct stack_profile *profile)
{
    char text[TIMELINE_TEXT_BYTES];
    timeline_format(timeline_now_ns(), stack_counters_read_totals().live / WEIGHT_ONE, text);
    stack_profile_comment(profile, "timeline", text);
}

int dump_file_write(int descriptor, int64_t start_ns, const struct heap_dump_request *request)
{
    const struct profile_header header = {
        .sample_types = sample_types,
        .sample_type_count =
            request->leaks.were_sought ? COLUMNS_WITH_LEAKS : COLUMNS_WITHOUT_LEAKS,
        .default_sample_type = sample_types[request->is_final ? ALLOC_SPACE : INUSE_SPACE].type,
        .period_type = {"space", "bytes"},
        .period = (int64_t)byte_sampler_interval_bytes(byte_sampler_rate_now()),
        .start_ns = start_ns,
        .reason = request->reason,
    };
    struct stack_profile *profile = stack_profile_begin(descriptor, &header);
    if (python_small_objects_are_missed())
        stack_profile_comment(profile, "warning", PYTHON_SMALL_OBJECTS_ADVICE ".");
    stack_profile_comment_number(profile, "dump", request->number);
    stack_profile_comment_number(profile, "samples", (int64_t)stack_counters_sample_count());
    if (request->resets)
        stack_profile_comment(profile, "resets", "1");
    add_timeline(profile);
    add_resident_split(profile);
    add_ledger(profile, request->resets);
    for (size_t index = 0; index < request->leaks.count; index++)
        add_leak(profile, &request->leaks.items[index]);
    return stack_profile_finish(profile);
}
