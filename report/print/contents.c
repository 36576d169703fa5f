/* --comments, --tags and --raw: what a profile holds besides its functions. */
#include "report/print/print.h"
#include "report/util/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void print_between(FILE *out, const char *before, const char *text, const char *after)
{
    fputs(before, out);
    text_print(out, text);
    fputs(after, out);
}

bool print_comments(FILE *out, const struct report *report, struct error *error)
{
    (void)error;
    ARRAY_EACH (subject, &report->subjects)
        ARRAY_EACH (comment, &subject->now.source->profile->comments)
            print_between(out, "", *comment, "\n");
    return true;
}

struct tag_total {
    const char *text; /* "KEY: VALUE" */
    int64_t value;
};

static int compare_tags(const void *left, const void *right)
{
    const struct tag_total *a = left, *b = right;
    int order = strncmp(a->text, b->text, strcspn(a->text, ":") + 1);
    if (order || a->value == b->value)
        return order ? order : strcmp(a->text, b->text);
    return a->value > b->value ? -1 : 1;
}

bool print_tags(FILE *out, const struct report *report, struct error *error)
{
    (void)error;
    const struct subject *subject = report->subjects.items;
    struct view *view =
        subject_view(subject, (struct view_shape){BY_FUNCTION, 1, .keeps_labels = true});
    struct key_table texts = {0};
    ARRAY(struct tag_total) totals = {0};
    ARRAY_RESERVE(&totals, 1);
    ARRAY_EACH (trace, &view->traces) {
        for (const char *label = trace->labels; *label; label = strchr(label, '\n') + 1) {
            uint32_t index = key_table_add(&texts, label, strcspn(label, "\n"));
            if (index == totals.count)
                ARRAY_PUSH(&totals, (struct tag_total){texts.keys.items[index].bytes, 0});
            totals.items[index].value =
                value_add(totals.items[index].value, trace->columns[0].value);
        }
    }
    qsort(totals.items, totals.count, sizeof(struct tag_total), compare_tags);

    int64_t whole = subject_whole(report, subject, view);
    print_heading(out, subject);
    ARRAY_EACH (tag, &totals)
        fprintf(out, "%10s %6s  %s\n", subject_text(report, subject, tag->value).text,
                percent_text(tag->value, whole).text, tag->text);
    if (!totals.count)
        fputs("No sample has a label.\n", out);
    free(totals.items);
    key_table_free(&texts);
    view_free(view);
    return true;
}

/* Numbers count from 1, as in the file. */
static void print_raw_sample(FILE *out, const struct profile *profile, const struct sample *sample)
{
    for (size_t i = 0; i < profile->types.count; i++)
        fprintf(out, " %10" PRId64, sample->values[i]);
    fputc(':', out);
    for (size_t i = 0; i < sample->depth; i++)
        fprintf(out, " %" PRIu32, sample->locations[i] + 1);
    fputc('\n', out);
    for (size_t i = 0; i < sample->label_count; i++) {
        const struct label *label = &sample->labels[i];
        print_between(out, "                ", label->key, ":");
        print_between(out, "[",
                      *label->text ? label->text : quantity_text(label->number, NULL, NULL).text,
                      "]\n");
    }
}

static void print_raw_location(FILE *out, const struct profile *profile, size_t index)
{
    const struct location *location = &profile->locations.items[index];
    fprintf(out, "%6zu: 0x%" PRIx64, index + 1, location->address);
    if (location->mapping != NO_INDEX)
        fprintf(out, " M=%" PRIu32, location->mapping + 1);
    for (size_t i = 0; i < location->line_count; i++) {
        const struct function *function = &profile->functions.items[location->lines[i].function];
        print_between(out, i ? "\n             " : " ", function->name, " ");
        text_print(out, function->file);
        fprintf(out, ":%" PRIu32, location->lines[i].number);
    }
    fputc('\n', out);
}

bool print_raw(FILE *out, const struct report *report, struct error *error)
{
    (void)error;
    struct profile *profile = subject_net_profile(report->subjects.items);
    ARRAY_EACH (comment, &profile->comments)
        print_between(out, "Comment: ", *comment, "\n");
    print_between(out, "PeriodType: ", profile->period_type.name, " ");
    text_print(out, profile->period_type.unit);
    fprintf(out, "\nPeriod: %" PRId64 "\nSamples:\n", profile->period);
    ARRAY_EACH (type, &profile->types) {
        print_between(out, type == profile->types.items ? "" : " ", type->name, "/");
        text_print(out, type->unit);
    }
    fputc('\n', out);
    ARRAY_EACH (sample, &profile->samples)
        print_raw_sample(out, profile, sample);
    fputs("Locations\n", out);
    for (size_t i = 0; i < profile->locations.count; i++)
        print_raw_location(out, profile, i);
    fputs("Mappings\n", out);
    ARRAY_EACH (mapping, &profile->mappings) {
        fprintf(out, "%td: 0x%" PRIx64 "/0x%" PRIx64 "/0x%" PRIx64,
                mapping - profile->mappings.items + 1, mapping->start, mapping->limit,
                mapping->file_offset);
        print_between(out, " ", mapping->path, " ");
        print_between(out, "", mapping->build_id, "\n");
    }
    profile_free(profile);
    return true;
}
