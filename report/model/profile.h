/* The one in-memory profile: readers fill it, the symbolizer names its locations, reports read it.
 *
 * It follows pprof's protobuf, but refers by array index and holds each mapping, function, location
 * and sample once. Its strings are interned in the profile and never NULL; the functions that add
 * to it copy what they are given, and take NULL for "". */
#pragma once

#include "report/model/signature.h"
#include "report/util/key_table.h"

struct value_type {
    const char *name; /* "cpu", "inuse_space" */
    const char *unit; /* "nanoseconds", "bytes", "count" */
};

struct mapping {
    uint64_t start, limit, file_offset;
    const char *path;
    const char *build_id; /* In hex. */
    bool has_functions;   /* Its locations carry names, at least from symbol tables. */
    bool has_lines;       /* They carry files, lines and inlined frames: no binary is needed. */
    bool lacks_binary;    /* It was looked for, and is gone or rebuilt. */
};

struct function {
    const char *name;        /* Mangled or not, as the source of the name had it. */
    const char *system_name; /* The linker's name. */
    const char *file;
    int64_t start_line;
    int64_t signature; /* An enum signature, widened so that the struct has no padding. */
};

struct line {
    uint32_t function;
    uint32_t number; /* 0 if unknown. */
};

struct location {
    uint64_t address;         /* Inside the instruction: readers take one off return addresses. */
    uint32_t mapping;         /* Or NO_INDEX. */
    uint32_t line_count;      /* 0 if it has no name. */
    const struct line *lines; /* Innermost first; all but the last were inlined. */
};

struct label {
    const char *key;
    const char *text; /* "" in a numeric label. */
    const char *unit;
    int64_t number;
};

struct sample {
    const uint32_t *locations; /* Leaf first. */
    const struct label *labels;
    uint32_t depth, label_count;
    int64_t *values; /* One for each of the profile's types. */
};

struct profile {
    ARRAY(struct value_type) types;
    ARRAY(struct mapping) mappings; /* The first is the program. */
    ARRAY(struct function) functions;
    ARRAY(struct location) locations;
    ARRAY(struct sample) samples;
    ARRAY(const char *) comments;

    const char *default_type;
    const char *drop_frames, *keep_frames; /* Regular expressions, as in pprof. */
    struct value_type period_type;
    int64_t period, time_ns, duration_ns;

    struct key_table strings, mapping_keys, function_keys, location_keys;
    struct key_table line_lists, label_lists, sample_keys;
    struct arena values;
};

struct profile *profile_new(void);
void profile_free(struct profile *profile);

const char *profile_intern(struct profile *profile, const char *text);
/* Samples that exist get a zero. */
void profile_add_type(struct profile *profile, const char *name, const char *unit);
/* Returns NO_INDEX if there is no such type. */
uint32_t profile_find_type(const struct profile *profile, const char *name);
/* By number, by name, or by a name without its "inuse_", as pprof allows. */
uint32_t profile_find_named_type(const struct profile *profile, const char *name);
/* The one that the profile names, or else its last. */
uint32_t profile_default_type(const struct profile *profile);

/* These return the index of the equal entry, which they add if need be. Mappings of the same part
 * of the same file are equal wherever they were loaded: use the `start` of the one returned. */
uint32_t profile_add_mapping(struct profile *profile, struct mapping mapping);
uint32_t profile_add_function(struct profile *profile, struct function function);
uint32_t profile_add_location(struct profile *profile, struct location location);

/* Adds the values to the sample with this stack and these labels. Sums saturate. */
void profile_add_sample(struct profile *profile, struct sample sample);

/* Replaces a location's names. */
void profile_set_lines(struct profile *profile, uint32_t location, const struct line *lines,
                       size_t count);

int64_t profile_total(const struct profile *profile, uint32_t type);
/* What pprof takes percentages of. It differs from the total in a profile of differences: it is the
 * sum of the magnitudes, and only of the base's samples if those are labelled. */
int64_t profile_magnitude(const struct profile *profile, uint32_t type);

bool profile_samples_by_bytes(const struct profile *profile);
bool profile_is_heap(const struct profile *profile);
bool profile_is_holders(const struct profile *profile);
/* Whether the fact "reason" is this. */
bool profile_has_reason(const struct profile *profile, const char *reason);

/* Whether it is a line of Python, and so has one line and no address. */
bool location_is_python(const struct profile *profile, const struct location *location);

/* Returns NULL if the sample has no such label. */
const struct label *sample_find_label(const struct sample *sample, const char *key);

/* Facts are the comments "#hprof KEY=VALUE" of docs/profile-format.md. */
void profile_add_fact(struct profile *profile, const char *key, const char *value);
/* The value of the comment if it is a fact with this key, or NULL. */
const char *comment_fact(const char *comment, const char *key);
/* The first value of this key, or NULL. */
const char *profile_fact(const struct profile *profile, const char *key);
void profile_add_numbers_fact(struct profile *profile, const char *key, const int64_t *numbers,
                              size_t count);
/* Returns false unless the fact starts with so many numbers, none of them negative. */
bool profile_number_fact(const struct profile *profile, const char *key, int64_t *numbers,
                         size_t count);

/* The numbers of the fact "resident". */
enum { RESIDENT_LIVE, RESIDENT_FREE, RESIDENT_OTHER, RESIDENT_PARTS };

/* The numbers of the fact "rss". */
enum {
    RSS_LIVE,
    RSS_SLACK,
    RSS_TRIMMABLE,
    RSS_PINNED,
    RSS_STACKS,
    RSS_MAPPINGS,
    RSS_FILES,
    RSS_TABLES,
    RSS_PARTS
};

/* The numbers of the fact "deviation": one for each of a heap dump's sampled types. */
enum {
    DEVIATION_ALLOC_OBJECTS,
    DEVIATION_ALLOC_SPACE,
    DEVIATION_INUSE_OBJECTS,
    DEVIATION_INUSE_SPACE,
    DEVIATION_PEAK_SPACE,
    DEVIATION_PARTS,
};

/* Arithmetic on values saturates. */
int64_t value_round(double value);
int64_t value_scale(int64_t value, double factor);

static inline int64_t value_add(int64_t a, int64_t b)
{
    int64_t sum;
    if (__builtin_add_overflow(a, b, &sum) || sum == INT64_MIN)
        return a > 0 || b > 0 ? INT64_MAX : -INT64_MAX; /* So that every sum can be negated. */
    return sum;
}

static inline int64_t resident_total(const int64_t parts[RESIDENT_PARTS])
{
    return value_add(parts[RESIDENT_LIVE], value_add(parts[RESIDENT_FREE], parts[RESIDENT_OTHER]));
}
