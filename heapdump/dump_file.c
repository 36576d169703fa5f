#include "heapdump/dump_file.h"

#include "base/compiler.h"
#include "base/numbers.h"
#include "base/settings.h"
#include "heapdump/block_counting.h"
#include "heapdump/dump_facts.h"
#include "heapdump/dump_rows.h"
#include "heapdump/heap_observer.h"
#include "heapdump/resident.h"
#include "heapdump/stack_counters.h"

#include <string.h>

_Static_assert((int)PART_COUNT <= (int)DUMP_FACTS_MAX_NUMBERS, "one fact holds all parts of RSS");

static void add_leak(const struct dump_columns *dump, const struct heap_leak *leak)
{
    const struct dump_values values = {
        {[LEAKED_OBJECTS] = (int64_t)leak->blocks, [LEAKED_SPACE] = (int64_t)leak->bytes}};
    const struct profile_label labels[] = {
        {.key = "leak", .text = leak->indirect ? "indirect" : "direct"},
        {.key = "min_size", .number = (int64_t)leak->min_size, .unit = "bytes"},
        {.key = "max_size", .number = (int64_t)leak->max_size, .unit = "bytes"},
        {.key = "kept_bytes", .number = (int64_t)leak->kept_bytes, .unit = "bytes"},
        {.key = "kept_blocks", .number = (int64_t)leak->kept_blocks, .unit = "count"},
    };
    enum { KEPT_LABELS = 2 };
    dump_columns_add(dump, leak->unsampled ? STACK_UNSAMPLED_ID : leak->stack, &values, labels,
                     COUNT_OF(labels) - (leak->indirect ? KEPT_LABELS : 0));
}

/* Measured before the writer maps its own memory. */
struct memory_use {
    bool has_occupancy, has_parts, has_split;
    struct occupancy occupancy;
    size_t parts[PART_COUNT];
    struct resident_split split;
};

/* Going over the heap takes its locks, which a crash may have left taken, and too long for what the
 * program did not ask for. */
static bool wants_occupancy(const char *reason)
{
    static const char *const quick[] = {"checkpoint", "interval", "memory", "signal", "exec"};
    for (size_t i = 0; reason && i < COUNT_OF(quick); i++) {
        if (!strcmp(reason, quick[i]))
            return false;
    }
    return true;
}

static void measure(struct memory_use *use, const struct heap_dump_request *request)
{
    *use = (struct memory_use){0};
    if (request->is_brief)
        return;
    use->has_occupancy = wants_occupancy(request->reason) && occupancy_measure(&use->occupancy);
    use->has_parts = use->has_occupancy && resident_measure_parts(&use->occupancy, use->parts);
    if (use->has_parts)
        use->split = resident_split_of(use->parts);
    use->has_split = use->has_parts || resident_measure(&use->split);
}

static void add_memory_use(const struct dump_columns *dump, const struct memory_use *use)
{
    const size_t split[] = {use->split.live_bytes, use->split.free_bytes, use->split.other_bytes};
    if (use->has_split)
        dump_facts_add_numbers(dump->profile, "resident", split, COUNT_OF(split));
    if (use->has_parts)
        dump_facts_add_numbers(dump->profile, "rss", use->parts, PART_COUNT);
    if (use->has_parts && resident_peak_is_unexplained(use->parts, stack_counters_peak_bytes()))
        stack_profile_comment(dump->profile, "warning",
                              "The process has had far more resident memory than this profile "
                              "explains. It may map files or shared memory, or have a runtime or "
                              "library with an allocator of its own.");
    for (stack_id stack = 0; stack < use->occupancy.stack_count; stack++) {
        const struct dump_values values = {
            {[PINNED_SPACE] = (int64_t)use->occupancy.pinned_by_stack[stack]}};
        dump_columns_add(dump, stack, &values, NULL, 0);
    }
}

/* Whether the blocks with a site or a stack are just those that the samples stand for: sites and
 * the profiler's first run both begin before the first block. */
static bool census_fits_samples(void)
{
    return heap_observer_mode().checking == CHECKING_SITES && stack_counters_generation() == 1 &&
           byte_sampler_rate_now() != SAMPLE_RATE_EXACT && !settings.heap_mmap &&
           !settings.heap_only_mmap;
}

int dump_file_write(int descriptor, int64_t start_ns, const struct heap_dump_request *request)
{
    struct memory_use use;
    measure(&use, request);
    struct dump_columns dump;
    dump_columns_choose(&dump, request->leaks.were_sought, use.has_occupancy);
    const struct profile_header header = {
        .sample_types = dump.types,
        .sample_type_count = dump.count,
        .default_sample_type = dump.types[request->is_final ? ALLOC_SPACE : INUSE_SPACE].type,
        .period_type = {"space", "bytes"},
        .period = (int64_t)block_counting_widest_interval_bytes(),
        .start_ns = start_ns,
        .reason = request->reason,
    };
    struct stack_profile *profile = dump.profile = stack_profile_begin(descriptor, &header);
    dump_facts_add_common(profile, request->number);
    stack_profile_comment_number(profile, "samples", (int64_t)stack_counters_sample_count());
    if (request->resets)
        stack_profile_comment(profile, "resets", "1");
    *request->live_weight = dump_rows_add(
        &dump, (struct dump_rows_request){
                   .resets = request->resets,
                   .sums_inherited = request->is_brief && request->number == 1,
                   .is_in_a_hurry = !use.has_occupancy,
                   .census = use.has_occupancy && census_fits_samples() ? &use.occupancy : NULL,
               });
    add_memory_use(&dump, &use);
    occupancy_free(&use.occupancy);
    for (size_t index = 0; index < request->leaks.count; index++)
        add_leak(&dump, &request->leaks.items[index]);
    return stack_profile_finish(profile);
}
