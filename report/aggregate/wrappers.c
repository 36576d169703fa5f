/* A wrapper has several callers, and they choose the size. Debug information shows the second: it
 * takes a size and returns void *. Failing that, the sizes must differ from caller to caller, and
 * the function must allocate by no other way. */
#include "report/aggregate/wrappers.h"

#include "report/aggregate/standard_library.h"
#include "report/util/text.h"

#include <stdlib.h>
#include <string.h>

#define RUNTIME_NAMES                             \
    "^operator new|^__(rust|rdl|rg)_|^__rustc::|" \
    "^_*(libc_|GI_+)?(strn?dup|wcsdup|v?asprintf|vasprintf_internal|getdelim|getline)$"
#define ALLOCATOR_NAMES                                                 \
    "(^|_|::|[a-z0-9])(Malloc|Calloc|Realloc)([0-9A-Z][0-9A-Za-z]*)?$|" \
    "(^|_|::)(x|z|ztry|try|xn|xz|x2n?|d|s)?"                            \
    "(malloc|calloc|realloc|reallocarray|zalloc|memdup|memalign|strn?dup)(0|_n|0_n|_usable)?$"

enum {
    /* Mean sizes closer than this may differ by the luck of sampling. */
    CLEARLY_LARGER_FACTOR = 2,
    /* Each round may uncover the wrappers of those found so far. */
    ROUNDS_MAX = 4,
};

/* Functions are numbered by name, since one may come from several files. */
struct candidate {
    bool is_wrapper, allocates_through_others;
    enum signature signature;
    size_t caller_count;
    double least_mean_bytes, most_mean_bytes;
};

struct call {
    uint32_t callee;
    double bytes, blocks;
};

struct frame {
    uint32_t name; /* Or NO_INDEX. */
    uint32_t location;
    bool is_wrapper;
};

struct survey {
    const struct profile *profile;
    struct key_table names, call_keys;
    uint32_t *name_of_function;
    struct candidate *candidates;
    ARRAY(struct call) calls;
    ARRAY(struct frame) frames; /* Of one sample, leaf first. */
};

void wrappers_init(struct wrappers *wrappers)
{
    struct error error;
    *wrappers = (struct wrappers){0};
    pattern_compile(&wrappers->usual_names, RUNTIME_NAMES "|" ALLOCATOR_NAMES, &error);
}

void wrappers_free(struct wrappers *wrappers)
{
    pattern_free(&wrappers->usual_names);
    key_table_free(&wrappers->own_names);
}

bool wrappers_have_function(const struct wrappers *wrappers, const struct function *function)
{
    const char *name = function->name;
    return standard_library_has_name(function) ||
           (function->signature != SIGNATURE_VOID &&
            pattern_matches(&wrappers->usual_names, name)) ||
           key_table_has(&wrappers->own_names, name);
}

/* The C++ library is usually stripped, so its inner frames have no std:: names. */
bool module_is_wrapper(const char *path)
{
    const char *name = path_base_name(path);
    return text_starts_with(name, "libstdc++.") || text_starts_with(name, "libc++.");
}

static void expand_frames(struct survey *survey, const struct sample *sample)
{
    const struct profile *profile = survey->profile;
    survey->frames.count = 0;
    for (size_t depth = 0; depth < sample->depth; depth++) {
        uint32_t index = sample->locations[depth];
        const struct location *location = &profile->locations.items[index];
        if (!location->line_count)
            ARRAY_PUSH(&survey->frames, (struct frame){NO_INDEX, index, false});
        for (size_t i = 0; i < location->line_count; i++) {
            uint32_t name = survey->name_of_function[location->lines[i].function];
            ARRAY_PUSH(&survey->frames,
                       (struct frame){name, index, survey->candidates[name].is_wrapper});
        }
    }
}

static void add_call(struct survey *survey, uint32_t callee, struct frame caller, int64_t bytes,
                     int64_t blocks)
{
    uint32_t key[] = {callee, caller.name, caller.name == NO_INDEX ? caller.location : 0};
    uint32_t index = key_table_add(&survey->call_keys, key, sizeof(key));
    if (index == survey->calls.count)
        ARRAY_PUSH(&survey->calls, (struct call){.callee = callee});
    survey->calls.items[index].bytes += (double)bytes;
    survey->calls.items[index].blocks += (double)blocks;
}

static void add_sample(struct survey *survey, int64_t bytes, int64_t blocks)
{
    const struct frame *frames = survey->frames.items;
    bool may_wrap = true;
    for (size_t i = 0; i + 1 < survey->frames.count; i++) {
        if (frames[i].is_wrapper)
            continue;
        if (frames[i].name == NO_INDEX) {
            may_wrap = false;
            continue;
        }
        struct candidate *candidate = &survey->candidates[frames[i].name];
        if (may_wrap)
            add_call(survey, frames[i].name, frames[i + 1], bytes, blocks);
        else
            candidate->allocates_through_others = true;
        /* A wrapper's helper has but one caller, and so is not found by itself. */
        may_wrap &= candidate->signature == SIGNATURE_MALLOC;
    }
}

static void count_callers(struct survey *survey)
{
    ARRAY_EACH (call, &survey->calls) {
        struct candidate *callee = &survey->candidates[call->callee];
        double mean_bytes = call->bytes / call->blocks;
        if (!callee->caller_count++ || mean_bytes < callee->least_mean_bytes)
            callee->least_mean_bytes = mean_bytes;
        if (mean_bytes > callee->most_mean_bytes)
            callee->most_mean_bytes = mean_bytes;
    }
}

static bool acts_as_wrapper(const struct candidate *candidate)
{
    if (candidate->caller_count < 2 || candidate->signature == SIGNATURE_OTHER ||
        candidate->signature == SIGNATURE_VOID)
        return false;
    return candidate->signature == SIGNATURE_MALLOC ||
           (!candidate->allocates_through_others &&
            candidate->most_mean_bytes >= CLEARLY_LARGER_FACTOR * candidate->least_mean_bytes);
}

/* Returns whether it found any. */
static bool find_more(struct survey *survey, struct wrappers *wrappers, uint32_t bytes_type,
                      uint32_t blocks_type)
{
    ARRAY_EACH (sample, &survey->profile->samples) {
        if (sample->values[bytes_type] <= 0 || sample->values[blocks_type] <= 0)
            continue;
        expand_frames(survey, sample);
        add_sample(survey, sample->values[bytes_type], sample->values[blocks_type]);
    }
    count_callers(survey);
    bool found = false;
    for (size_t i = 0; i < survey->names.keys.count; i++) {
        struct candidate *candidate = &survey->candidates[i];
        bool is_new = acts_as_wrapper(candidate);
        if (is_new)
            key_table_intern(&wrappers->own_names, survey->names.keys.items[i].bytes);
        found |= is_new;
        *candidate = (struct candidate){.is_wrapper = candidate->is_wrapper || is_new,
                                        .signature = candidate->signature};
    }
    survey->calls.count = 0;
    key_table_free(&survey->call_keys);
    survey->call_keys = (struct key_table){0};
    return found;
}

void wrappers_learn(struct wrappers *wrappers, const struct profile *profile)
{
    uint32_t bytes_type = profile_find_type(profile, "alloc_space");
    uint32_t blocks_type = profile_find_type(profile, "alloc_objects");
    if (bytes_type == NO_INDEX || !profile_total(profile, bytes_type)) {
        bytes_type = profile_find_type(profile, "inuse_space");
        blocks_type = profile_find_type(profile, "inuse_objects");
    }
    if (bytes_type == NO_INDEX || blocks_type == NO_INDEX)
        return;

    struct survey survey = {
        .profile = profile,
        .name_of_function = checked_calloc(profile->functions.count, sizeof(uint32_t)),
        .candidates = checked_calloc(profile->functions.count, sizeof(struct candidate)),
    };
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct function *function = &profile->functions.items[i];
        uint32_t name = key_table_add(&survey.names, function->name, strlen(function->name));
        survey.name_of_function[i] = name;
        survey.candidates[name].is_wrapper = wrappers_have_function(wrappers, function);
        if (function->signature != SIGNATURE_UNKNOWN)
            survey.candidates[name].signature = function->signature;
        else if (*function->file) /* Named by another tool, and maybe in another language. */
            survey.candidates[name].signature = SIGNATURE_OTHER;
    }
    for (int round = 0; round < ROUNDS_MAX; round++)
        if (!find_more(&survey, wrappers, bytes_type, blocks_type))
            break;
    free(survey.name_of_function);
    free(survey.candidates);
    free(survey.calls.items);
    free(survey.frames.items);
    key_table_free(&survey.names);
}
