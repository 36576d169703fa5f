/* Describes the frames of some stacks: from the ELF symbols, and with inlined functions, files and
 * lines if the hprof program is at hand. On a side stack, while no thread is stopped. */
#pragma once

#include "base/own_array.h"
#include "sampler/stack/stack_names.h"

struct source_frame {
    const char *shown_name;       /* with template arguments where those tell two frames apart */
    const char *name, *full_name; /* the second with parameters and template arguments */
    const char *file;             /* empty if unknown */
    const char *line;
};

/* One address, which all the stacks that pass through it share. */
struct code_point {
    struct named_frame named;
    bool is_asked_about; /* it is shown, and the tool can name it */
    size_t first_source, source_count;
    enum { POINT_UNJUDGED, POINT_SUPPRESSED, POINT_NOT_SUPPRESSED } verdict; /* the caller's */
};

/* Starts as all zero. */
struct leak_frames {
    struct stack_names *names;
    struct own_array stacks;  /* of stack_id */
    struct own_array points;  /* of struct code_point */
    struct own_array sources; /* of struct source_frame */
    struct own_array answers; /* the text that `sources` points into */
    uint32_t *point_slots;    /* a hash table of positions in `points`, from 1 */
    size_t slot_count;
};

enum { LEAK_MAX_POINTS = STACK_MAX_DEPTH + 1 };

/* In this order: add each stack, resolve, ask, free. Short of memory, stacks lose their frames. */
void leak_frames_add(struct leak_frames *frames, stack_id stack);
void leak_frames_resolve(struct leak_frames *frames);
/* Leaf first. Returns how many. */
size_t leak_frames_points(const struct leak_frames *frames, stack_id stack,
                          struct code_point *points[LEAK_MAX_POINTS]);
/* How many of those a report shows: libc's start-up code, beyond main, is left out. */
size_t leak_frames_shown_depth(struct code_point *const *points, size_t depth);
void leak_frames_free(struct leak_frames *frames);

static inline const struct source_frame *
leak_frames_source(const struct leak_frames *frames, const struct code_point *point, size_t index)
{
    return (const struct source_frame *)frames->sources.data + point->first_source + index;
}

/* Where the program has a C++ runtime, demangles with that. Returns NULL, or a text to free. */
char *leak_frames_demangle(const char *symbol);
