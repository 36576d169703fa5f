#include "report/html/page.h"

#include "report/html/assets.h"
#include "report/util/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The stacks of all profiles, as the numbers of their functions' names, root first. */
struct stack_set {
    struct key_table names, stacks;
    struct key *sorted; /* So that each stack can be written as a change to the one before */
    uint32_t *ranks;    /* A stack's place in `sorted` */
};

/* The number of each sample's stack, in a source's two profiles. */
struct source_stacks {
    uint32_t *of_profile, *of_base;
};

/* With < escaped, no text can end the script element or open a comment in it. */
static void write_string(FILE *out, const char *text)
{
    char *printable = text_printable(text);
    putc('"', out);
    for (const char *letter = printable; *letter; letter++) {
        if (strchr("\"\\<", *letter))
            fprintf(out, "\\u%04x", *letter);
        else
            putc(*letter, out);
    }
    putc('"', out);
    free(printable);
}

static const char *separator(size_t index)
{
    return index > 0 ? "," : "";
}

static uint32_t number_name(struct stack_set *set, const char *name)
{
    return key_table_add(&set->names, name, strlen(name));
}

static uint32_t number_unnamed(struct stack_set *set, const struct profile *profile,
                               const struct location *location)
{
    if (location->mapping == NO_INDEX)
        return number_name(set, "[unknown]");
    char *name =
        checked_format("[%s]", path_base_name(profile->mappings.items[location->mapping].path));
    uint32_t number = number_name(set, name);
    free(name);
    return number;
}

static uint32_t *number_stacks(struct stack_set *set, const struct profile *profile)
{
    uint32_t *names = checked_calloc(profile->functions.count, sizeof(*names));
    for (size_t i = 0; i < profile->functions.count; i++)
        names[i] = NO_INDEX;
    uint32_t *stacks = checked_calloc(profile->samples.count, sizeof(*stacks));
    ARRAY(uint32_t) frames = {0};
    ARRAY_RESERVE(&frames, 1);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        frames.count = 0;
        for (size_t depth = sample->depth; depth-- > 0;) {
            const struct location *location = &profile->locations.items[sample->locations[depth]];
            if (location->line_count == 0)
                ARRAY_PUSH(&frames, number_unnamed(set, profile, location));
            for (size_t line = location->line_count; line-- > 0;) {
                uint32_t function = location->lines[line].function;
                if (names[function] == NO_INDEX)
                    names[function] = number_name(set, profile->functions.items[function].name);
                ARRAY_PUSH(&frames, names[function]);
            }
        }
        stacks[i] = key_table_add(&set->stacks, frames.items, frames.count * sizeof(uint32_t));
    }
    free(frames.items);
    free(names);
    return stacks;
}

static int compare_stacks(const void *left, const void *right)
{
    const struct key *a = left, *b = right;
    int order = memcmp(a->bytes, b->bytes, a->size < b->size ? a->size : b->size);
    return order ? order : (a->size > b->size) - (a->size < b->size);
}

static void sort_stacks(struct stack_set *set)
{
    size_t count = set->stacks.keys.count;
    set->sorted = checked_calloc(count, sizeof(*set->sorted));
    set->ranks = checked_calloc(count, sizeof(*set->ranks));
    for (size_t i = 0; i < count; i++)
        set->sorted[i] = set->stacks.keys.items[i];
    qsort(set->sorted, count, sizeof(*set->sorted), compare_stacks);
    for (size_t i = 0; i < count; i++)
        set->ranks[key_table_find(&set->stacks, set->sorted[i].bytes, set->sorted[i].size)] = i;
}

/* Each stack is: how many frames it shares with the one before, how many follow, and those. */
static void write_stacks(FILE *out, const struct stack_set *set)
{
    fputs(",\n\"names\":[", out);
    for (size_t i = 0; i < set->names.keys.count; i++) {
        fputs(separator(i), out);
        write_string(out, set->names.keys.items[i].bytes);
    }
    fputs("],\n\"stacks\":[", out);
    const uint32_t *previous = NULL;
    size_t previous_depth = 0;
    for (size_t i = 0; i < set->stacks.keys.count; i++) {
        const uint32_t *frames = set->sorted[i].bytes;
        size_t depth = set->sorted[i].size / sizeof(*frames), shared = 0;
        while (shared < depth && shared < previous_depth && frames[shared] == previous[shared])
            shared++;
        fprintf(out, "%s%zu,%zu", separator(i), shared, depth - shared);
        for (size_t frame = shared; frame < depth; frame++)
            fprintf(out, ",%" PRIu32, frames[frame]);
        previous = frames;
        previous_depth = depth;
    }
    putc(']', out);
}

static void write_values(FILE *out, const char *key, const struct stack_set *set,
                         const struct profile *profile, const uint32_t *stacks, uint32_t type)
{
    int64_t *sums = checked_calloc(set->stacks.keys.count, sizeof(*sums));
    for (size_t i = 0; i < profile->samples.count; i++) {
        int64_t *sum = &sums[set->ranks[stacks[i]]];
        *sum = value_add(*sum, profile->samples.items[i].values[type]);
    }
    fprintf(out, ",\"%s\":[", key);
    for (size_t i = 0; i < set->stacks.keys.count; i++)
        fprintf(out, "%s%" PRId64, separator(i), sums[i]);
    putc(']', out);
    free(sums);
}

static void write_metric(FILE *out, const struct stack_set *set, const struct page_source *source,
                         const struct source_stacks *stacks, uint32_t type)
{
    const struct value_type *value_type = &source->profile->types.items[type];
    fputs("\n{\"type\":", out);
    write_string(out, value_type->name);
    fputs(",\"unit\":", out);
    write_string(out, value_type->unit);
    write_values(out, "values", set, source->profile, stacks->of_profile, type);
    uint32_t base_type =
        source->base ? profile_find_type(source->base, value_type->name) : NO_INDEX;
    if (base_type != NO_INDEX)
        write_values(out, "base", set, source->base, stacks->of_base, base_type);
    putc('}', out);
}

static void write_samples(FILE *out, const struct page *page)
{
    struct stack_set set = {0};
    struct source_stacks *stacks = checked_calloc(page->source_count, sizeof(*stacks));
    for (size_t i = 0; i < page->source_count; i++) {
        stacks[i].of_profile = number_stacks(&set, page->sources[i].profile);
        if (page->sources[i].base)
            stacks[i].of_base = number_stacks(&set, page->sources[i].base);
    }
    sort_stacks(&set);
    write_stacks(out, &set);

    fputs(",\n\"metrics\":[", out);
    size_t written = 0;
    for (size_t i = 0; i < page->source_count; i++) {
        for (uint32_t type = 0; type < page->sources[i].profile->types.count; type++) {
            fputs(separator(written++), out);
            write_metric(out, &set, &page->sources[i], &stacks[i], type);
        }
        free(stacks[i].of_profile);
        free(stacks[i].of_base);
    }
    putc(']', out);
    free(stacks);
    free(set.ranks);
    free(set.sorted);
    key_table_free(&set.stacks);
    key_table_free(&set.names);
}

static const char *first_fact(const struct page *page, const char *key)
{
    for (size_t i = 0; i < page->source_count; i++) {
        const char *value = profile_fact(page->sources[i].profile, key);
        if (value)
            return value;
    }
    return NULL;
}

static const char *title_of(const struct page *page)
{
    const char *command = first_fact(page, "command");
    if (command)
        return command;
    const struct profile *profile = page->sources[0].profile;
    return profile->mappings.count > 0 ? path_base_name(profile->mappings.items[0].path) : "";
}

/* As in pprof, the last type is the default unless the profile names one. */
static const char *first_type_of(const struct page *page)
{
    const struct profile *profile = page->sources[0].profile;
    if (page->first_type)
        return page->first_type;
    if (*profile->default_type || profile->types.count == 0)
        return profile->default_type;
    return profile->types.items[profile->types.count - 1].name;
}

static void write_data(FILE *out, const struct page *page)
{
    const char *timeline = first_fact(page, "timeline");
    fputs("{\"title\":", out);
    write_string(out, title_of(page));
    fputs(",\"firstType\":", out);
    write_string(out, first_type_of(page));
    fputs(",\"timeline\":", out);
    write_string(out, timeline ? timeline : "");
    fputs(",\"notes\":[", out);
    for (size_t i = 0; i < page->note_count; i++) {
        fputs(separator(i), out);
        write_string(out, page->notes[i]);
    }
    putc(']', out);
    write_samples(out, page);
    putc('}', out);
}

void page_write(FILE *out, const struct page *page)
{
    fprintf(out, "%s<style>\n%s</style>\n", page_markup, page_style);
    fputs("<script id=\"data\" type=\"application/json\">", out);
    write_data(out, page);
    fprintf(out, "</script>\n<script type=\"module\">\n%s</script>\n", page_script);
}
