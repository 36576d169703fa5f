/* For --embed_source: the lines of source around those that have samples, and no others. */
#pragma once

#include "report/aggregate/view.h"

#include <stdio.h>

struct code_place {
    const char *path; /* Interned in `paths`. */
    uint32_t line;
};

/* All zeros is an empty one. */
struct code {
    struct key_table paths;
    ARRAY(struct code_place) places;
    int64_t profiled_ns; /* When the oldest profile was written. */
};

void code_add(struct code *code, const struct view *view, int64_t profiled_ns);
/* Writes a JSON array of the files that were found in the folders, or at their paths. */
void code_write(FILE *out, struct code *code, const char *folders);
void code_free(struct code *code);
