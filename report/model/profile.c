#include "report/model/profile.h"

#include "profile/python_format.h"
#include "report/util/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define FACT_PREFIX "#hprof "

struct profile *profile_new(void)
{
    struct profile *profile = checked_calloc(1, sizeof(*profile));
    const char *empty = profile_intern(profile, "");
    profile->default_type = profile->drop_frames = profile->keep_frames = empty;
    profile->period_type = (struct value_type){empty, empty};
    return profile;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    free(profile->types.items);
    free(profile->mappings.items);
    free(profile->functions.items);
    free(profile->locations.items);
    free(profile->samples.items);
    free(profile->comments.items);
    key_table_free(&profile->strings);
    key_table_free(&profile->mapping_keys);
    key_table_free(&profile->function_keys);
    key_table_free(&profile->location_keys);
    key_table_free(&profile->line_lists);
    key_table_free(&profile->label_lists);
    key_table_free(&profile->sample_keys);
    arena_free(&profile->values);
    free(profile);
}

const char *profile_intern(struct profile *profile, const char *text)
{
    return key_table_intern(&profile->strings, text ? text : "");
}

void profile_add_type(struct profile *profile, const char *name, const char *unit)
{
    struct value_type type = {profile_intern(profile, name), profile_intern(profile, unit)};
    size_t former_bytes = profile->types.count * sizeof(int64_t);
    ARRAY_PUSH(&profile->types, type);
    ARRAY_EACH (sample, &profile->samples) {
        int64_t *wider = arena_allocate(&profile->values, former_bytes + sizeof(int64_t));
        sample->values = memcpy(wider, sample->values, former_bytes);
    }
}

uint32_t profile_find_type(const struct profile *profile, const char *name)
{
    for (size_t i = 0; i < profile->types.count; i++)
        if (strcmp(profile->types.items[i].name, name) == 0)
            return i;
    return NO_INDEX;
}

uint32_t profile_add_mapping(struct profile *profile, struct mapping mapping)
{
    mapping.path = profile_intern(profile, mapping.path);
    mapping.build_id = profile_intern(profile, mapping.build_id);
    bool anonymous = !*mapping.path && !*mapping.build_id;
    uint64_t key[] = {
        (uintptr_t)mapping.path,       (uintptr_t)mapping.build_id,   mapping.file_offset,
        mapping.limit - mapping.start, anonymous ? mapping.start : 0, mapping.has_lines,
    };
    uint32_t index = key_table_add(&profile->mapping_keys, key, sizeof(key));
    if (index == profile->mappings.count)
        ARRAY_PUSH(&profile->mappings, mapping);
    return index;
}

uint32_t profile_add_function(struct profile *profile, struct function function)
{
    function.name = profile_intern(profile, function.name);
    function.system_name = profile_intern(profile, function.system_name);
    function.file = profile_intern(profile, function.file);
    uint32_t index = key_table_add(&profile->function_keys, &function, sizeof(function));
    if (index == profile->functions.count)
        ARRAY_PUSH(&profile->functions, function);
    return index;
}

static const struct line *intern_lines(struct profile *profile, const struct line *lines,
                                       size_t count)
{
    return (const void *)key_table_intern_bytes(&profile->line_lists, lines,
                                                count * sizeof(*lines));
}

uint32_t profile_add_location(struct profile *profile, struct location location)
{
    location.lines = intern_lines(profile, location.lines, location.line_count);
    uint32_t index = key_table_add(&profile->location_keys, &location, sizeof(location));
    if (index == profile->locations.count)
        ARRAY_PUSH(&profile->locations, location);
    return index;
}

void profile_set_lines(struct profile *profile, uint32_t location, const struct line *lines,
                       size_t count)
{
    profile->locations.items[location].lines = intern_lines(profile, lines, count);
    profile->locations.items[location].line_count = count;
}

/* Returns the list's number in `label_lists`. */
static uint32_t intern_labels(struct profile *profile, const struct label *labels, size_t count)
{
    if (!count)
        return key_table_add(&profile->label_lists, "", 0);
    struct label *own = checked_calloc(count, sizeof(*own));
    for (size_t i = 0; i < count; i++)
        own[i] = (struct label){
            .key = profile_intern(profile, labels[i].key),
            .text = profile_intern(profile, labels[i].text),
            .unit = profile_intern(profile, labels[i].unit),
            .number = labels[i].number,
        };
    uint32_t list = key_table_add(&profile->label_lists, own, count * sizeof(*own));
    free(own);
    return list;
}

void profile_add_sample(struct profile *profile, struct sample sample)
{
    /* The key is the stack, then the number of the label list. It doubles as the stored stack. */
    size_t key_bytes = (sample.depth + 1) * sizeof(uint32_t);
    uint32_t *key = checked_realloc(NULL, 1, key_bytes);
    if (sample.depth)
        memcpy(key, sample.locations, sample.depth * sizeof(*key));
    uint32_t label_list = intern_labels(profile, sample.labels, sample.label_count);
    key[sample.depth] = label_list;
    uint32_t index = key_table_add(&profile->sample_keys, key, key_bytes);
    free(key);

    if (index == profile->samples.count) {
        struct sample own = sample;
        own.locations = profile->sample_keys.keys.items[index].bytes;
        own.labels = profile->label_lists.keys.items[label_list].bytes;
        own.values = arena_allocate(&profile->values, profile->types.count * sizeof(int64_t));
        ARRAY_PUSH(&profile->samples, own);
    }
    int64_t *sums = profile->samples.items[index].values;
    for (size_t i = 0; i < profile->types.count; i++)
        sums[i] = value_add(sums[i], sample.values[i]);
}

int64_t profile_total(const struct profile *profile, uint32_t type)
{
    int64_t total = 0;
    ARRAY_EACH (sample, &profile->samples)
        total = value_add(total, sample->values[type]);
    return total;
}

int64_t profile_magnitude(const struct profile *profile, uint32_t type)
{
    int64_t of_all = 0, of_base = 0;
    ARRAY_EACH (sample, &profile->samples) {
        of_all = value_add(of_all, llabs(sample->values[type]));
        if (sample_find_label(sample, "pprof::base"))
            of_base = value_add(of_base, llabs(sample->values[type]));
    }
    return of_base ? of_base : of_all;
}

uint32_t profile_default_type(const struct profile *profile)
{
    uint32_t type = profile_find_type(profile, profile->default_type);
    return type != NO_INDEX ? type : profile->types.count - 1;
}

bool profile_samples_by_bytes(const struct profile *profile)
{
    return strcmp(profile->period_type.unit, "bytes") == 0;
}

uint32_t profile_find_named_type(const struct profile *profile, const char *name)
{
    char *end;
    unsigned long number = strtoul(name, &end, 10);
    if (!*end)
        return number < profile->types.count ? number : NO_INDEX;
    uint32_t type = profile_find_type(profile, name);
    char *in_use = checked_format("inuse_%s", name);
    if (type == NO_INDEX)
        type = profile_find_type(profile, in_use);
    if (type == NO_INDEX && text_starts_with(name, "inuse_"))
        type = profile_find_type(profile, name + strlen("inuse_"));
    free(in_use);
    for (uint32_t i = 0; type == NO_INDEX && i < profile->types.count; i++)
        type = strcasecmp(profile->types.items[i].name, name) == 0 ? i : NO_INDEX;
    return type;
}

bool profile_is_heap(const struct profile *profile)
{
    return profile_find_type(profile, "inuse_space") != NO_INDEX;
}

bool profile_is_holders(const struct profile *profile)
{
    return profile_find_type(profile, "retained_space") != NO_INDEX;
}

bool profile_has_reason(const struct profile *profile, const char *reason)
{
    const char *own = profile_fact(profile, "reason");
    return own && strcmp(own, reason) == 0;
}

bool location_is_python(const struct profile *profile, const struct location *location)
{
    return location->mapping != NO_INDEX && location->line_count == 1 &&
           strcmp(profile->mappings.items[location->mapping].path, PYTHON_MAPPING_PATH) == 0;
}

const struct label *sample_find_label(const struct sample *sample, const char *key)
{
    for (size_t i = 0; i < sample->label_count; i++)
        if (strcmp(sample->labels[i].key, key) == 0)
            return &sample->labels[i];
    return NULL;
}

void profile_add_fact(struct profile *profile, const char *key, const char *value)
{
    char *comment = checked_format(FACT_PREFIX "%s=%s", key, value);
    ARRAY_PUSH(&profile->comments, profile_intern(profile, comment));
    free(comment);
}

const char *comment_fact(const char *comment, const char *key)
{
    if (!text_starts_with(comment, FACT_PREFIX))
        return NULL;
    const char *fact = comment + strlen(FACT_PREFIX);
    return text_starts_with(fact, key) && fact[strlen(key)] == '=' ? fact + strlen(key) + 1 : NULL;
}

const char *profile_fact(const struct profile *profile, const char *key)
{
    ARRAY_EACH (comment, &profile->comments) {
        const char *value = comment_fact(*comment, key);
        if (value)
            return value;
    }
    return NULL;
}

void profile_add_numbers_fact(struct profile *profile, const char *key, const int64_t *numbers,
                              size_t count)
{
    char *text = checked_format("%" PRId64, numbers[0]);
    for (size_t i = 1; i < count; i++) {
        char *longer = checked_format("%s %" PRId64, text, numbers[i]);
        free(text);
        text = longer;
    }
    profile_add_fact(profile, key, text);
    free(text);
}

bool profile_number_fact(const struct profile *profile, const char *key, int64_t *numbers,
                         size_t count)
{
    const char *text = profile_fact(profile, key);
    for (size_t i = 0; text && i < count; i++) {
        char *end;
        numbers[i] = strtoll(text, &end, 10);
        text = end == text || numbers[i] < 0 ? NULL : end;
    }
    return text != NULL;
}

int64_t value_round(double value)
{
    if (fabs(value) < (double)INT64_MAX)
        return llround(value);
    return value < 0 ? -INT64_MAX : INT64_MAX;
}

int64_t value_scale(int64_t value, double factor)
{
    /* A double cannot hold every value, so adding and subtracting stay clear of it. */
    if (fabs(factor) == 1)
        return factor < 0 ? -value : value;
    return value_round((double)value * factor);
}
