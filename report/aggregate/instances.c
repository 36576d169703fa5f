#include "report/aggregate/instances.h"

#include "report/symbolize/name.h"
#include "report/util/text.h"

#include <stdlib.h>
#include <string.h>

/* An instance matters if it holds this much itself. */
#define NOTABLE_SHARE 0.02
/* A longer name costs the reader more than it tells. */
enum { READABLE_NAME_BYTES = 120 };

/* Returns NULL for a function that is no template's, or the standard library's. */
static char *instance_name(const struct function *function)
{
    if (text_starts_with(function->name, "std::") || text_starts_with(function->name, "__"))
        return NULL;
    char *name = name_display(function->system_name, NAME_TEMPLATES);
    if (strchr(name, '<') && strlen(name) <= READABLE_NAME_BYTES &&
        strcmp(name, function->name) != 0)
        return name;
    free(name);
    return NULL;
}

void instances_add(struct instances *notables, const struct function *function)
{
    char *name = instance_name(function);
    size_t known_count = notables->names.keys.count;
    if (name && key_table_add(&notables->names, name, strlen(name)) == known_count) {
        uint32_t index =
            key_table_add(&notables->templates, function->name, strlen(function->name));
        if (index == notables->counts.count)
            ARRAY_PUSH(&notables->counts, 0);
        notables->counts.items[index]++;
    }
    free(name);
}

char *instances_distinct_name(const struct instances *notables, const struct function *function)
{
    uint32_t index = key_table_find(&notables->templates, function->name, strlen(function->name));
    return index != NO_INDEX && notables->counts.items[index] > 1 ? instance_name(function) : NULL;
}

void instances_free(struct instances *notables)
{
    key_table_free(&notables->names);
    key_table_free(&notables->templates);
    free(notables->counts.items);
}

static void find_notables(struct instances *notables, const struct measure *measure)
{
    if (!measure->source)
        return;
    const struct profile *profile = measure->source->profile;
    int64_t *flat = checked_calloc(profile->functions.count, sizeof(*flat));
    ARRAY_EACH (sample, &profile->samples) {
        const struct location *leaf =
            sample->depth ? &profile->locations.items[sample->locations[0]] : NULL;
        if (leaf && leaf->line_count)
            flat[leaf->lines[0].function] =
                value_add(flat[leaf->lines[0].function], sample->values[measure->type]);
    }
    for (size_t i = 0; i < profile->functions.count; i++)
        if (llabs(flat[i]) > value_scale(llabs(measure->whole), NOTABLE_SHARE))
            instances_add(notables, &profile->functions.items[i]);
    free(flat);
}

static void rename_instances(const struct instances *notables, const struct measure *measure)
{
    if (!measure->source)
        return;
    struct profile *profile = measure->source->profile;
    ARRAY_EACH (function, &profile->functions) {
        char *name = instances_distinct_name(notables, function);
        if (name)
            function->name = profile_intern(profile, name);
        free(name);
    }
}

static bool asks_for_instance(const struct pattern *pattern)
{
    const char *opening = pattern->text ? strchr(pattern->text, '<') : NULL;
    return opening && strchr(opening, '>');
}

void instances_name_matching(struct profile *profile, const struct pattern *pattern)
{
    if (!asks_for_instance(pattern))
        return;
    ARRAY_EACH (function, &profile->functions) {
        char *name = pattern_matches(pattern, function->name) ? NULL : instance_name(function);
        if (name && pattern_matches(pattern, name))
            function->name = profile_intern(profile, name);
        free(name);
    }
}

void instances_keep_apart(const struct subject *subjects, size_t count)
{
    struct instances notables = {0};
    ARRAY_RESERVE(&notables.counts, 1);
    for (size_t i = 0; i < count; i++) {
        find_notables(&notables, &subjects[i].now);
        find_notables(&notables, &subjects[i].base);
    }
    for (size_t i = 0; i < count; i++) {
        rename_instances(&notables, &subjects[i].now);
        rename_instances(&notables, &subjects[i].base);
    }
    instances_free(&notables);
}
