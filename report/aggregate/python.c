#include "report/aggregate/python.h"

#include "profile/python_format.h"
#include "report/model/merge.h"
#include "report/util/pattern.h"
#include "report/util/text.h"

#include <stdlib.h>
#include <string.h>

#define INTERPRETER_MARKER "[Python interpreter]"
/* Python's own modules, installed packages, and the scripts that launch those. */
#define INSTALLED_FILES \
    "/(site|dist)-packages/|/lib(64)?/python3\\.[0-9]+t?/|^<frozen |/s?bin/[^/.]*$"

/* The body of a notebook's cell under %%time. */
#define TIMED_CELL_START "<timed "
/* A worker of multiprocessing enters these from the text of a `python -c`. */
#define WORKER_FILES "/multiprocessing/(spawn|forkserver|resource_tracker)\\.py$"

enum origin { NATIVE, INTERPRETER, PYTHON_INSTALLED, PYTHON_FROM_TEXT, PYTHON_OWN };

struct pass {
    enum python_view view;
    struct profile_copier copier;
    enum origin *origins; /* By location. */
    bool *starts_worker;  /* By location. */
    uint32_t *copies;     /* By location: the copy's index plus one, once there is one. */
    uint32_t marker;      /* The same, for INTERPRETER_MARKER. */
    ARRAY(uint32_t) stack;
};

static const char *file_of(const struct profile *profile, uint32_t location)
{
    return profile->functions.items[profile->locations.items[location].lines[0].function].file;
}

static void mark_interpreter(struct pass *pass, const char *fact)
{
    enum { DECIMAL = 10 };
    const struct profile *profile = pass->copier.from;
    char *rest;
    uint64_t start = strtoull(fact, &rest, DECIMAL), end = strtoull(rest, &rest, DECIMAL);
    const char *path = rest + (*rest == ' ');
    for (size_t i = 0; i < profile->locations.count; i++) {
        const struct location *location = &profile->locations.items[i];
        if (location->mapping == NO_INDEX)
            continue;
        const struct mapping *mapping = &profile->mappings.items[location->mapping];
        uint64_t offset = location->address - mapping->start + mapping->file_offset;
        if (offset >= start && offset < end && strcmp(mapping->path, path) == 0)
            pass->origins[i] = INTERPRETER;
    }
}

static void find_origins(struct pass *pass)
{
    const struct profile *profile = pass->copier.from;
    ARRAY_EACH (comment, &profile->comments)
        if (comment_fact(*comment, PYTHON_INTERPRETER_FACT))
            mark_interpreter(pass, comment_fact(*comment, PYTHON_INTERPRETER_FACT));
    struct pattern installed = {0}, worker = {0};
    pattern_compile(&worker, WORKER_FILES, &(struct error){0});
    pattern_compile(&installed, INSTALLED_FILES, &(struct error){0});
    for (size_t i = 0; i < profile->locations.count; i++) {
        if (!location_is_python(profile, &profile->locations.items[i]))
            continue;
        const char *file = file_of(profile, i);
        pass->starts_worker[i] = pattern_matches(&worker, file);
        if (!*file || pattern_matches(&installed, file))
            pass->origins[i] = PYTHON_INSTALLED;
        else
            pass->origins[i] = *file == '<' && !text_starts_with(file, TIMED_CELL_START)
                                   ? PYTHON_FROM_TEXT
                                   : PYTHON_OWN;
    }
    pattern_free(&installed);
    pattern_free(&worker);
}

/* The least origin that the sample keeps. Code from a string is mostly a library's, as a
 * dataclass's methods are, so it counts as the program's only where no file does. */
static enum origin least_kept(const struct pass *pass, const struct sample *sample)
{
    enum origin most = NATIVE, outermost_python = NATIVE;
    bool is_worker = false;
    for (size_t i = 0; i < sample->depth; i++) {
        enum origin origin = pass->origins[sample->locations[i]];
        most = origin > most ? origin : most;
        outermost_python = origin > INTERPRETER ? origin : outermost_python;
        is_worker |= pass->starts_worker[sample->locations[i]];
    }
    if (pass->view == PYTHON_VIEW_MIXED || most <= INTERPRETER)
        return NATIVE;
    if (pass->view == PYTHON_VIEW_OWN &&
        (most == PYTHON_OWN || (most == outermost_python && !is_worker)))
        return most;
    return PYTHON_INSTALLED;
}

static uint32_t copy_of(struct pass *pass, uint32_t location)
{
    if (!pass->copies[location])
        pass->copies[location] = profile_copier_add_location(
                                     &pass->copier, pass->copier.from->locations.items[location]) +
                                 1;
    return pass->copies[location] - 1;
}

static uint32_t marker_of(struct pass *pass)
{
    struct profile *into = pass->copier.into;
    if (!pass->marker) {
        struct line line = {
            profile_add_function(into, (struct function){.name = INTERPRETER_MARKER}), 0};
        struct location location = {.mapping = NO_INDEX, .line_count = 1, .lines = &line};
        pass->marker = profile_add_location(into, location) + 1;
    }
    return pass->marker - 1;
}

static bool has_python(const struct pass *pass, const struct sample *sample)
{
    for (size_t i = 0; i < sample->depth; i++)
        if (pass->origins[sample->locations[i]] > INTERPRETER)
            return true;
    return false;
}

/* Where no Python code runs, as at start-up, the interpreter's frames become one marker. Its
 * _start gets none, which would hide that the frames after it are those of start-up. */
static void add_sample(struct pass *pass, struct sample sample)
{
    enum origin least = least_kept(pass, &sample), previous = NATIVE;
    bool needs_marker = !has_python(pass, &sample);
    pass->stack.count = 0;
    for (size_t i = 0; i < sample.depth; i++) {
        enum origin origin = pass->origins[sample.locations[i]];
        if (origin != INTERPRETER && origin >= least)
            ARRAY_PUSH(&pass->stack, copy_of(pass, sample.locations[i]));
        else if (origin == INTERPRETER && previous != INTERPRETER && needs_marker &&
                 (i == 0 || i + 1 < sample.depth))
            ARRAY_PUSH(&pass->stack, marker_of(pass));
        previous = origin;
    }
    sample.locations = pass->stack.items;
    sample.depth = pass->stack.count;
    profile_add_sample(pass->copier.into, sample);
}

void python_apply_view(struct profile **profile, enum python_view view)
{
    struct profile *from = *profile;
    if (view == PYTHON_VIEW_ALL || !profile_fact(from, PYTHON_INTERPRETER_FACT))
        return;
    *profile = profile_new();
    struct pass pass = {
        .view = view,
        .copier = profile_copier_start(*profile, from),
        .origins = checked_calloc(from->locations.count, sizeof(enum origin)),
        .starts_worker = checked_calloc(from->locations.count, sizeof(bool)),
        .copies = checked_calloc(from->locations.count, sizeof(uint32_t)),
    };
    find_origins(&pass);
    ARRAY_EACH (sample, &from->samples)
        add_sample(&pass, *sample);
    profile_copier_finish(&pass.copier);
    free(pass.origins);
    free(pass.starts_worker);
    free(pass.copies);
    free(pass.stack.items);
    profile_free(from);
}
