/* The pipeline up to printing: find the files, read, symbolize, describe, filter. */
#pragma once

#include "report/measure.h"

struct report {
    const struct options *options;
    struct path_list paths, base_paths;
    struct input input, base_input;
    ARRAY(struct subject) subjects; /* Never empty. Time comes before bytes. */
    /* For --html: each sample type of each of those subjects' profiles. */
    ARRAY(struct subject) every_type;
    struct key_table strings;
    bool has_missed_focus; /* --focus or its like matches no stack, unless of the base. */
};

/* Free the report whatever the result. */
bool report_prepare(struct report *report, const struct options *options, struct error *error);
void report_free(struct report *report);
