#include "report/commands/export/upload.h"

#include "base/sort.h"
#include "report/model/encode.h"
#include "report/util/text.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

struct builder {
    const struct profile *from;
    struct profile *into;
    ARRAY(uint32_t) types; /* Indexes in `from`. */
    uint32_t *locations;   /* The copy's index plus one, once there is one. */
    ARRAY(uint32_t) stack;
    ARRAY(struct label) labels;
    ARRAY(struct line) lines;
    ARRAY(int64_t) values;
};

static const char *valid_text(struct builder *builder, const char *text)
{
    char *printable = text_printable(text);
    const char *interned = profile_intern(builder->into, printable);
    free(printable);
    return interned;
}

static void push_line(struct builder *builder, const char *name, const char *file, uint32_t number)
{
    name = valid_text(builder, name);
    struct function function = {
        .name = name, .system_name = name, .file = valid_text(builder, file)};
    ARRAY_PUSH(&builder->lines,
               (struct line){profile_add_function(builder->into, function), number});
}

/* Without addresses, which the servers have no use for once there are names. */
static uint32_t add_pushed_lines(struct builder *builder)
{
    uint32_t index =
        profile_add_location(builder->into, (struct location){.lines = builder->lines.items,
                                                              .line_count = builder->lines.count});
    builder->lines.count = 0;
    return index;
}

/* Pyroscope hides a frame that has no name, and its value with it. */
static uint32_t copy_location(struct builder *builder, uint32_t index)
{
    const struct profile *from = builder->from;
    const struct location *location = &from->locations.items[index];
    if (builder->locations[index])
        return builder->locations[index] - 1;
    for (const struct line *line = location->lines; line < location->lines + location->line_count;
         line++) {
        const struct function *function = &from->functions.items[line->function];
        push_line(builder, function->name, function->file, line->number);
    }
    if (!location->line_count) {
        const char *module = location->mapping == NO_INDEX
                                 ? ""
                                 : path_base_name(from->mappings.items[location->mapping].path);
        char *name = *module == '[' ? checked_strdup(module)
                                    : checked_format("[%s]", *module ? module : "unknown");
        push_line(builder, name, "", 0);
        free(name);
    }
    builder->locations[index] = add_pushed_lines(builder) + 1;
    return builder->locations[index] - 1;
}

static void copy_sample(struct builder *builder, const struct sample *sample, bool keeps_stack)
{
    bool has_value = false;
    builder->values.count = builder->stack.count = builder->labels.count = 0;
    ARRAY_EACH (type, &builder->types) {
        ARRAY_PUSH(&builder->values, sample->values[*type]);
        has_value |= sample->values[*type] != 0;
    }
    if (!has_value)
        return;
    for (size_t i = 0; keeps_stack && i < sample->depth; i++)
        ARRAY_PUSH(&builder->stack, copy_location(builder, sample->locations[i]));
    if (!builder->stack.count) {
        push_line(builder, "[other]", "", 0);
        ARRAY_PUSH(&builder->stack, add_pushed_lines(builder));
    }
    for (size_t i = 0; i < sample->label_count; i++) {
        const struct label *label = &sample->labels[i];
        if (*label->key && *label->text)
            ARRAY_PUSH(&builder->labels, (struct label){.key = valid_text(builder, label->key),
                                                        .text = valid_text(builder, label->text)});
    }
    profile_add_sample(builder->into, (struct sample){.locations = builder->stack.items,
                                                      .depth = builder->stack.count,
                                                      .labels = builder->labels.items,
                                                      .label_count = builder->labels.count,
                                                      .values = builder->values.items});
}

struct ranked_sample {
    const struct sample *sample;
    double share; /* Its largest share of any type's total. */
};

static int compare_shares(const void *left, const void *right)
{
    const struct ranked_sample *a = left, *b = right;
    return a->share != b->share ? COMPARE(b->share, a->share) : COMPARE(a->sample, b->sample);
}

static struct ranked_sample *rank_samples(const struct builder *builder)
{
    const struct profile *from = builder->from;
    struct ranked_sample *ranked = checked_calloc(from->samples.count, sizeof(*ranked));
    for (size_t i = 0; i < from->samples.count; i++)
        ranked[i].sample = &from->samples.items[i];
    ARRAY_EACH (type, &builder->types) {
        double total = (double)profile_total(from, *type);
        for (size_t i = 0; total > 0 && i < from->samples.count; i++) {
            double share = (double)ranked[i].sample->values[*type] / total;
            ranked[i].share = share > ranked[i].share ? share : ranked[i].share;
        }
    }
    qsort(ranked, from->samples.count, sizeof(*ranked), compare_shares);
    return ranked;
}

static struct profile *build(const struct profile *from, struct upload_shape shape,
                             size_t stack_count)
{
    struct profile *into = profile_new();
    struct builder builder = {.from = from,
                              .into = into,
                              .locations = checked_calloc(from->locations.count, sizeof(uint32_t))};
    for (const char *const *name = shape.types; *name; name++) {
        uint32_t type = profile_find_type(from, *name);
        if (type == NO_INDEX)
            continue;
        ARRAY_PUSH(&builder.types, type);
        profile_add_type(into, *name, valid_text(&builder, from->types.items[type].unit));
    }
    profile_add_mapping(into, (struct mapping){.has_functions = true, .has_lines = true});
    into->period_type = (struct value_type){valid_text(&builder, from->period_type.name),
                                            valid_text(&builder, from->period_type.unit)};
    into->period = from->period;
    into->time_ns = value_add(from->time_ns, shape.is_instant ? from->duration_ns : 0);
    into->duration_ns = shape.is_instant ? 0 : from->duration_ns > 0 ? from->duration_ns : 1;

    struct ranked_sample *ranked = rank_samples(&builder);
    for (size_t i = 0; i < from->samples.count; i++)
        copy_sample(&builder, ranked[i].sample, i < stack_count);
    free(ranked);
    free(builder.types.items);
    free(builder.locations);
    free(builder.stack.items);
    free(builder.labels.items);
    free(builder.lines.items);
    free(builder.values.items);
    return into;
}

/* gzip ends with the size before compression. */
static size_t plain_bytes(const void *packed, size_t size)
{
    uint32_t bytes;
    memcpy(&bytes, (const char *)packed + size - sizeof(bytes), sizeof(bytes));
    return le32toh(bytes);
}

void *upload_encode(const struct profile *profile, struct upload_shape shape, size_t *size,
                    struct error *error)
{
    for (size_t stack_count = profile->samples.count;; stack_count = stack_count * 3 / 4) {
        struct profile *upload = build(profile, shape, stack_count);
        bool may_fit = upload->samples.count <= shape.most_samples || !stack_count;
        void *packed = may_fit ? profile_encode(upload, size, error) : NULL;
        profile_free(upload);
        if (may_fit &&
            (!packed || !stack_count || plain_bytes(packed, *size) <= shape.most_plain_bytes))
            return packed;
        free(packed);
    }
}
