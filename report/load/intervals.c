#include "report/load/intervals.h"

#include "base/compiler.h"
#include "report/model/merge.h"
#include "report/util/text.h"

#include <string.h>

/* The other types of a heap dump describe the blocks that are live at its end. */
static bool is_counted(const char *type)
{
    static const char *const starts[] = {"alloc_", "temporary_", "strict_temporary_", "freed_",
                                         "regrown_"};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (text_starts_with(type, starts[i]))
            return true;
    }
    return false;
}

static bool is_peak(const char *type)
{
    return !strcmp(type, "peak_space");
}

static void clear_type(struct profile *profile, size_t type)
{
    ARRAY_EACH (sample, &profile->samples)
        sample->values[type] = 0;
}

static void drop_fact(struct profile *profile, const char *key)
{
    size_t kept = 0;
    ARRAY_EACH (comment, &profile->comments) {
        if (!comment_fact(*comment, key))
            profile->comments.items[kept++] = *comment;
    }
    profile->comments.count = kept;
}

static void drop_peak(struct profile *profile)
{
    uint32_t type = profile_find_type(profile, "peak_space");
    if (type != NO_INDEX)
        clear_type(profile, type);
    int64_t deviations[DEVIATION_PARTS];
    if (!profile_number_fact(profile, "deviation", deviations, DEVIATION_PARTS))
        return;
    deviations[DEVIATION_PEAK_SPACE] = 0;
    drop_fact(profile, "deviation");
    profile_add_numbers_fact(profile, "deviation", deviations, DEVIATION_PARTS);
}

static void keep_only_counts(struct profile *profile, bool keeps_peak)
{
    for (size_t type = 0; type < profile->types.count; type++) {
        const char *name = profile->types.items[type].name;
        if (!is_counted(name) && !(keeps_peak && is_peak(name)))
            clear_type(profile, type);
    }
    int64_t all[DEVIATION_PARTS] = {0}, kept[DEVIATION_PARTS] = {0};
    bool has_deviations = profile_number_fact(profile, "deviation", all, DEVIATION_PARTS) ||
                          profile_number_fact(profile, "deviation", all, DEVIATION_ALLOC_SPACE + 1);
    memcpy(kept, all, (DEVIATION_ALLOC_SPACE + 1) * sizeof *kept);
    kept[DEVIATION_PEAK_SPACE] = keeps_peak ? all[DEVIATION_PEAK_SPACE] : 0;
    const char *gap = profile_fact(profile, "gap");
    profile->comments.count = 0;
    if (has_deviations)
        profile_add_numbers_fact(profile, "deviation", kept, DEVIATION_PARTS);
    if (gap)
        profile_add_fact(profile, "gap", gap);
}

void intervals_add_older(struct profile *newest, struct profile *older, bool has_peak)
{
    if (!profiles_same_kind(newest, older))
        return;
    keep_only_counts(older, has_peak);
    if (has_peak)
        drop_peak(newest);
    const char *reason = profile_fact(newest, "reason");
    int64_t end_ns = value_add(newest->time_ns, newest->duration_ns);
    profile_merge(newest, older, 1);
    newest->duration_ns = value_add(end_ns, -newest->time_ns);
    /* A merge drops it, but a checkpoint must still be known as one. */
    if (reason)
        profile_add_fact(newest, "reason", reason);
}

const char *intervals_shortfall(const struct profile *profile, uint32_t type)
{
    const char *name = profile->types.items[type].name;
    bool spans_time = !profile_is_heap(profile) || is_counted(name) || is_peak(name);
    return profile_fact(profile, "missing_end") ?: spans_time ? profile_fact(profile, "gap") : NULL;
}
