/* --html: hands the subjects to the page. */
#include "report/html/page.h"

#include "report/heading.h"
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
    struct page page = {.sources = sources, .granularity = report->options->granularity};
    struct key_table seen = {0};
    ARRAY(const char *) notes = {0};
    ARRAY_EACH (subject, &report->subjects) {
        sources[page.source_count++] = (struct page_source){
            .profile = subject->now.source->profile,
            .base = subject->base.source ? subject->base.source->profile : NULL,
            .scale = subject->now.scale,
        };
        if (subject->type_was_chosen)
            page.first_type = subject->type_name;
        for (char **line = subject->heading; *line; line++)
            if (is_note(*line) && key_table_add(&seen, *line, strlen(*line)) == notes.count)
                ARRAY_PUSH(&notes, *line);
    }
    page.notes = notes.items;
    page.note_count = notes.count;
    page_write(out, &page);

    key_table_free(&seen);
    free(notes.items);
    return true;
}
