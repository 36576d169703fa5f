#include "report/load/source.h"

#include "base/sort.h"
#include "report/model/merge.h"

#include <stdlib.h>

bool profile_is_live_checkpoint(const struct profile *profile)
{
    return profile_is_heap(profile) && profile_has_reason(profile, "checkpoint") &&
           profile_find_type(profile, "alloc_space") == NO_INDEX;
}

static void note_file(struct source *source, const struct profile *profile)
{
    source->has_crash |= profile_fact(profile, "crash") != NULL;
    source->has_checkpoint |=
        profile_has_reason(profile, "checkpoint") || profile_fact(profile, "has_checkpoint");
    source->counts_from_start |= profile_is_heap(profile) && profile_fact(profile, "dump") &&
                                 !profile_fact(profile, "resets");
    source->is_empty = (source->is_empty || !source->file_count) && !profile->samples.count;
    source->exec_count += profile_has_reason(profile, "exec");
    source->file_count++;
    if (profile->time_ns > 0)
        ARRAY_PUSH(&source->spans,
                   (struct time_span){profile->time_ns,
                                      value_add(profile->time_ns, profile->duration_ns)});
}

struct source source_of(struct profile *profile, const char *path)
{
    struct source source = {.profile = profile, .path = path};
    note_file(&source, profile);
    return source;
}

void source_add(struct source *source, const struct profile *profile)
{
    note_file(source, profile);
    size_t known_count = source->profile->types.count;
    profile_merge(source->profile, profile, 1);
    /* Any other type would leave out the very process that was killed as it grew. */
    if (profile_is_live_checkpoint(profile))
        source->profile->default_type = profile_intern(source->profile, profile->default_type);
    for (uint32_t type = 0; type < source->profile->types.count; type++)
        if (type >= known_count ||
            profile_find_type(profile, source->profile->types.items[type].name) == NO_INDEX)
            source->partial_types |= source_type_bit(type);
}

static int compare_spans(const void *left, const void *right)
{
    const struct time_span *a = left, *b = right;
    return COMPARE(a->since_ns, b->since_ns);
}

/* Processes run side by side, so a sum lasts as long as any of its files was being recorded. */
static void set_duration(struct source *source)
{
    if (source->spans.count < 2)
        return;
    qsort(source->spans.items, source->spans.count, sizeof(struct time_span), compare_spans);
    int64_t covered_ns = 0, end_ns = 0;
    ARRAY_EACH (span, &source->spans) {
        if (span->until_ns <= end_ns)
            continue;
        covered_ns += span->until_ns - (span->since_ns > end_ns ? span->since_ns : end_ns);
        end_ns = span->until_ns;
    }
    source->profile->duration_ns = covered_ns;
}

/* What only the files of a sum show goes into its facts, and comes back from a saved sum's. */
static void exchange_facts(struct source *source)
{
    struct profile *profile = source->profile;
    uint64_t saved_types = 0;
    ARRAY_EACH (comment, &profile->comments) {
        uint32_t type = profile_find_type(profile, comment_fact(*comment, "partial") ?: "");
        saved_types |= type == NO_INDEX ? 0 : source_type_bit(type);
    }
    for (uint32_t type = 0; type < profile->types.count; type++) {
        if (source->partial_types & ~saved_types & source_type_bit(type))
            profile_add_fact(profile, "partial", profile->types.items[type].name);
    }
    source->partial_types |= saved_types;
    if (source->has_checkpoint && !profile_has_reason(profile, "checkpoint") &&
        !profile_fact(profile, "has_checkpoint"))
        profile_add_fact(profile, "has_checkpoint", "1");
}

void source_finish(struct source *source)
{
    set_duration(source);
    exchange_facts(source);
}

void source_free(struct source *source)
{
    profile_free(source->profile);
    free(source->spans.items);
}
