#include "report/model/merge.h"

#include "base/compiler.h"
#include "report/util/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Keeps a merge of many files from growing with their number. */
enum { MERGED_COMMENTS_MAX = 64 };

/* Facts that describe one file, and so are dropped from a sum. */
static const char *const facts_of_one_file[] = {
    "pid", "process", "run", "job", "reason", "dump", "resets", "timeline", "short_run", "exact",
};

/* Others must not crowd these out. */
static const char *const facts_for_gates[] = {"crash", "gap", "missing_end", "has_checkpoint",
                                              "partial"};

static void add_counts(int64_t *into, const int64_t *from)
{
    *into = value_add(*into, *from);
}

static void add_deviations(int64_t *into, const int64_t *from)
{
    for (size_t i = 0; i < DEVIATION_PARTS; i++)
        into[i] = value_round(ceil(hypot((double)into[i], (double)from[i])));
}

/* Processes share pages and live at different times, so their resident memory does not add up. */
static void keep_larger_resident(int64_t *into, const int64_t *from)
{
    if (resident_total(from) > resident_total(into))
        memcpy(into, from, RESIDENT_PARTS * sizeof(*into));
}

static void keep_larger_rss(int64_t *into, const int64_t *from)
{
    int64_t surplus = 0;
    for (size_t i = 0; i < RSS_PARTS; i++)
        surplus = value_add(surplus, from[i] - into[i]);
    if (surplus > 0)
        memcpy(into, from, RSS_PARTS * sizeof(*into));
}

static void keep_flag(int64_t *into, const int64_t *from)
{
    *into &= *from;
}

/* A sum has one of these if both of its parts do, but see `is_resident`. */
enum { FACT_MAX_NUMBERS = RSS_PARTS };
static const struct summed_fact {
    const char *key;
    size_t count;
    void (*combine)(int64_t *into, const int64_t *from);
    bool is_resident; /* Small children do not measure their resident memory. */
} summed_facts[] = {
    {"samples", 1, add_counts, false},
    {"resident", RESIDENT_PARTS, keep_larger_resident, true},
    {"rss", RSS_PARTS, keep_larger_rss, true},
    {"ages", 1, keep_flag, false},
    {"deviation", DEVIATION_PARTS, add_deviations, false},
};

bool profiles_same_kind(const struct profile *a, const struct profile *b)
{
    bool shared = false;
    ARRAY_EACH (type, &a->types) {
        uint32_t match = profile_find_type(b, type->name);
        if (match == NO_INDEX)
            continue;
        if (strcmp(type->unit, b->types.items[match].unit) != 0)
            return false;
        /* Profiles of CPU time and of wall time both count samples. */
        shared |= strcmp(type->name, "samples") != 0 || a->types.count + b->types.count == 2;
    }
    return shared;
}

static bool survives_merge(const char *comment)
{
    for (size_t i = 0; i < COUNT_OF(facts_of_one_file); i++)
        if (comment_fact(comment, facts_of_one_file[i]))
            return false;
    for (size_t i = 0; i < COUNT_OF(summed_facts); i++)
        if (comment_fact(comment, summed_facts[i].key))
            return false;
    return true;
}

/* Warnings that differ only in their numbers count as the same: each process has its own. */
static bool repeats(const char *comment, const char *earlier)
{
    bool ignores_figures = comment_fact(comment, "warning") != NULL;
    for (;; comment++, earlier++) {
        if (ignores_figures) {
            comment += strspn(comment, DIGITS);
            earlier += strspn(earlier, DIGITS);
        }
        if (!*comment || *comment != *earlier)
            return *comment == *earlier;
    }
}

static size_t room_for(const char *comment)
{
    for (size_t i = 0; i < COUNT_OF(facts_for_gates); i++)
        if (comment_fact(comment, facts_for_gates[i]))
            return 2 * (size_t)MERGED_COMMENTS_MAX;
    return MERGED_COMMENTS_MAX;
}

static void keep_comment(struct profile *into, const char *comment)
{
    if (!survives_merge(comment) || into->comments.count >= room_for(comment))
        return;
    ARRAY_EACH (kept, &into->comments)
        if (repeats(comment, *kept))
            return;
    ARRAY_PUSH(&into->comments, profile_intern(into, comment));
}

static bool sum_fact(const struct profile *a, const struct profile *b,
                     const struct summed_fact *fact, int64_t *sums)
{
    if (fact->is_resident && !(profile_fact(a, "resident") && profile_fact(b, "resident")))
        return profile_number_fact(profile_fact(a, "resident") ? a : b, fact->key, sums,
                                   fact->count);
    int64_t others[FACT_MAX_NUMBERS];
    if (!profile_number_fact(a, fact->key, sums, fact->count) ||
        !profile_number_fact(b, fact->key, others, fact->count))
        return false;
    fact->combine(sums, others);
    return true;
}

static void merge_comments(struct profile *into, const struct profile *from)
{
    int64_t sums[COUNT_OF(summed_facts)][FACT_MAX_NUMBERS];
    bool has_sum[COUNT_OF(summed_facts)];
    for (size_t i = 0; i < COUNT_OF(summed_facts); i++)
        has_sum[i] = sum_fact(into, from, &summed_facts[i], sums[i]);

    size_t former_count = into->comments.count;
    into->comments.count = 0;
    for (size_t i = 0; i < former_count; i++)
        keep_comment(into, into->comments.items[i]);
    ARRAY_EACH (comment, &from->comments)
        keep_comment(into, *comment);

    for (size_t i = 0; i < COUNT_OF(summed_facts); i++)
        if (has_sum[i])
            profile_add_numbers_fact(into, summed_facts[i].key, sums[i], summed_facts[i].count);
}

static void copy_header(struct profile *into, const struct profile *from)
{
    into->default_type = profile_intern(into, from->default_type);
    into->drop_frames = profile_intern(into, from->drop_frames);
    into->keep_frames = profile_intern(into, from->keep_frames);
    into->period_type.name = profile_intern(into, from->period_type.name);
    into->period_type.unit = profile_intern(into, from->period_type.unit);
    ARRAY_EACH (comment, &from->comments)
        ARRAY_PUSH(&into->comments, profile_intern(into, *comment));
}

static void merge_header(struct profile *into, const struct profile *from)
{
    if (into->types.count)
        merge_comments(into, from);
    else
        copy_header(into, from);
    if (from->period > into->period)
        into->period = from->period;
    if (!into->time_ns || (from->time_ns && from->time_ns < into->time_ns))
        into->time_ns = from->time_ns;
    into->duration_ns = value_add(into->duration_ns, from->duration_ns);
}

struct profile_copier profile_copier_start(struct profile *into, const struct profile *from)
{
    struct profile_copier copier = {
        .into = into,
        .from = from,
        .types = checked_calloc(from->types.count, sizeof(uint32_t)),
        .mappings = checked_calloc(from->mappings.count, sizeof(uint32_t)),
        .functions = checked_calloc(from->functions.count, sizeof(uint32_t)),
    };
    merge_header(into, from);
    for (size_t i = 0; i < from->types.count; i++) {
        const struct value_type *type = &from->types.items[i];
        if (profile_find_type(into, type->name) == NO_INDEX)
            profile_add_type(into, type->name, type->unit);
        copier.types[i] = profile_find_type(into, type->name);
    }
    for (size_t i = 0; i < from->mappings.count; i++)
        copier.mappings[i] = profile_add_mapping(into, from->mappings.items[i]);
    for (size_t i = 0; i < from->functions.count; i++)
        copier.functions[i] = profile_add_function(into, from->functions.items[i]);
    return copier;
}

uint32_t profile_copier_add_location(const struct profile_copier *copier, struct location location)
{
    if (location.mapping != NO_INDEX) {
        location.address -= copier->from->mappings.items[location.mapping].start;
        location.mapping = copier->mappings[location.mapping];
        location.address += copier->into->mappings.items[location.mapping].start;
    }
    struct line *lines = checked_calloc(location.line_count, sizeof(*lines));
    for (size_t i = 0; i < location.line_count; i++)
        lines[i] =
            (struct line){copier->functions[location.lines[i].function], location.lines[i].number};
    location.lines = lines;
    uint32_t index = profile_add_location(copier->into, location);
    free(lines);
    return index;
}

void profile_copier_finish(struct profile_copier *copier)
{
    free(copier->types);
    free(copier->mappings);
    free(copier->functions);
}

void profile_merge(struct profile *into, const struct profile *from, double factor)
{
    struct profile_copier copier = profile_copier_start(into, from);
    uint32_t *locations = checked_calloc(from->locations.count, sizeof(*locations));
    for (size_t i = 0; i < from->locations.count; i++)
        locations[i] = profile_copier_add_location(&copier, from->locations.items[i]);

    int64_t *values = checked_calloc(into->types.count, sizeof(*values));
    ARRAY(uint32_t) stack = {0};
    ARRAY_EACH (sample, &from->samples) {
        stack.count = 0;
        for (size_t i = 0; i < sample->depth; i++)
            ARRAY_PUSH(&stack, locations[sample->locations[i]]);
        for (size_t i = 0; i < from->types.count; i++)
            values[copier.types[i]] = value_scale(sample->values[i], factor);
        struct sample copy = *sample;
        copy.locations = stack.items;
        copy.values = values;
        profile_add_sample(into, copy);
    }
    free(stack.items);
    free(values);
    free(locations);
    profile_copier_finish(&copier);
}
