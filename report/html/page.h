/* Writes profiles as one self-contained HTML page. page.html, page.css and the scripts beside them
 * are built in; this file adds the data that they show. */
#pragma once

#include "report/aggregate/view.h"

#include <stdio.h>

/* Profiles are symbolized and filtered, and their functions' names are the ones to show. */
struct page_source {
    const struct profile *profile;
    const struct profile *base; /* What to compare it with, or NULL */
    double scale;               /* Of `profile`: 1, but for --normalize */
};

struct page {
    const char *const *notes; /* Lines for the heading. The command is taken from the profile. */
    size_t note_count;
    const struct page_source *sources; /* At least one, such as a CPU and a heap profile */
    size_t source_count;
    const char *first_type; /* The sample type to show first; NULL for the first source's default */
    enum granularity granularity;
};

void page_write(FILE *out, const struct page *page);
