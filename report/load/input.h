/* Reads many files into a few profiles. Files of different processes add up, each kind on its own;
 * the dumps of one process are a series, of which the newest counts. */
#pragma once

#include "report/load/paths.h"
#include "report/load/source.h"

enum {
    INPUT_MAX_KINDS = 2,   /* CPU and heap. */
    INPUT_MAX_SERIES = 24, /* A longer series is thinned evenly. */
};

struct input {
    ARRAY(struct source) sources;
    size_t series_length; /* If not 0, the sources are dumps of one process, oldest first. */
    struct key_table found_paths; /* Of files that were not among those given. */
};

struct input_request {
    bool takes_any_kinds; /* More than INPUT_MAX_KINDS. */
    bool keeps_series;    /* Several dumps of one process, given with nothing else, stay apart. */
    bool sums_kept;       /* The labels kept_bytes and kept_blocks become types, and so add up. */
    /* Optional. A live checkpoint that lacks this type gives way to a whole dump that has it. */
    const char *wanted_type;
    bool wants_end;     /* A prefix stands for a whole run, not for a stretch of time. */
    bool has_all_dumps; /* Otherwise that dump is looked for beside the checkpoint. */
};

/* Free the input whatever the result. */
bool input_load(struct input *input, const struct path_list *paths, struct input_request request,
                struct error *error);
void input_free(struct input *input);

/* The types of `sums_kept`. */
#define KEPT_SPACE "kept_space"
#define KEPT_OBJECTS "kept_objects"
