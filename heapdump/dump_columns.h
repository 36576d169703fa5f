/* The sample types of a heap dump; docs/profile-format.md says what they mean. */
#pragma once

#include "sampler/stack/stack_profile.h"

enum dump_column {
    ALLOC_OBJECTS,
    ALLOC_SPACE,
    INUSE_OBJECTS,
    INUSE_SPACE,
    PEAK_SPACE,
    LEAKED_OBJECTS,
    LEAKED_SPACE,
    TEMPORARY_OBJECTS,
    STRICT_TEMPORARY_OBJECTS,
    FREED_OBJECTS,
    REGROWN_OBJECTS,
    REGROWN_SPACE,
    UNTOUCHED_SPACE,
    AGED_OBJECTS,
    AGED_SPACE,
    PINNED_SPACE,
    DUMP_COLUMNS,
    COLUMNS_WITH_DEVIATION = LEAKED_OBJECTS,
};

extern const struct profile_value_type dump_column_types[DUMP_COLUMNS];

struct dump_values {
    int64_t of[DUMP_COLUMNS];
};

/* A dump that is being written, with those of the columns that it has. */
struct dump_columns {
    struct stack_profile *profile;
    size_t count;
    enum dump_column columns[DUMP_COLUMNS];
    struct profile_value_type types[DUMP_COLUMNS];
};

void dump_columns_choose(struct dump_columns *dump, bool has_leaks, bool has_pinned);

/* Leaves out a sample whose values are all 0. */
void dump_columns_add(const struct dump_columns *dump, stack_id stack,
                      const struct dump_values *values, const struct profile_label *labels,
                      size_t label_count);
