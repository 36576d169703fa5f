/* --html: hands the subjects to the page. */
#include "report/html/page.h"

#include "report/heading.h"
#include "report/model/merge.h"
#include "report/print/print.h"
#include "report/util/text.h"

#include <stdlib.h>
#include <string.h>

/* The page shows the command and each type's total in its own way. */
static bool is_note(const char *line)
{
    return text_starts_with(line, HEADING_WARNING) || text_starts_with(line, HEADING_RESIDENT) ||
           text_starts_with(line, HEADING_BASE);
}

bool print_page(FILE *out, const struct report *report, struct error *error)
{
    (void)error;
    struct page_source sources[INPUT_MAX_KINDS];
    struct profile *scaled[INPUT_MAX_KINDS] = {0};
    struct page page = {.sources = sources, .granularity = report->options->granularity};
    struct key_table seen = {0};
    ARRAY(const char *) notes = {0};
    ARRAY_EACH (subject, &report->subjects) {
        const struct profile *profile = subject->now.source->profile;
        if (subject->now.scale != 1) {
            profile = scaled[page.source_count] = profile_new();
            profile_merge(scaled[page.source_count], subject->now.source->profile,
                          subject->now.scale);
        }
        sources[page.source_count++] = (struct page_source){
            profile, subject->base.source ? subject->base.source->profile : NULL};
        if (subject->type_was_chosen)
            page.first_type = subject->type_name;
        for (char **line = subject->heading; *line; line++)
            if (is_note(*line) && key_table_add(&seen, *line, strlen(*line)) == notes.count)
                ARRAY_PUSH(&notes, *line);
    }
    page.notes = notes.items;
    page.note_count = notes.count;
    page_write(out, &page);

    for (size_t i = 0; i < INPUT_MAX_KINDS; i++)
        profile_free(scaled[i]);
    key_table_free(&seen);
    free(notes.items);
    return true;
}
