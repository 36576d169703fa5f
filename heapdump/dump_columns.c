#include "heapdump/dump_columns.h"

const struct profile_value_type dump_column_types[DUMP_COLUMNS] = {
    [ALLOC_OBJECTS] = {"alloc_objects", "count"},
    [ALLOC_SPACE] = {"alloc_space", "bytes"},
    [INUSE_OBJECTS] = {"inuse_objects", "count"},
    [INUSE_SPACE] = {"inuse_space", "bytes"},
    [PEAK_SPACE] = {"peak_space", "bytes"},
    [LEAKED_OBJECTS] = {"leaked_objects", "count"},
    [LEAKED_SPACE] = {"leaked_space", "bytes"},
    [TEMPORARY_OBJECTS] = {"temporary_objects", "count"},
    [STRICT_TEMPORARY_OBJECTS] = {"strict_temporary_objects", "count"},
    [FREED_OBJECTS] = {"freed_objects", "count"},
    [REGROWN_OBJECTS] = {"regrown_objects", "count"},
    [REGROWN_SPACE] = {"regrown_space", "bytes"},
    [UNTOUCHED_SPACE] = {"untouched_space", "bytes"},
    [AGED_OBJECTS] = {"aged_objects", "count"},
    [AGED_SPACE] = {"aged_space", "bytes"},
    [PINNED_SPACE] = {"pinned_space", "bytes"},
};

void dump_columns_choose(struct dump_columns *dump, bool has_leaks, bool has_pinned)
{
    dump->count = 0;
    for (enum dump_column column = 0; column < DUMP_COLUMNS; column++) {
        if (((column == LEAKED_OBJECTS || column == LEAKED_SPACE) && !has_leaks) ||
            (column == PINNED_SPACE && !has_pinned))
            continue;
        dump->types[dump->count] = dump_column_types[column];
        dump->columns[dump->count++] = column;
    }
}

void dump_columns_add(const struct dump_columns *dump, stack_id stack,
                      const struct dump_values *values, const struct profile_label *labels,
                      size_t label_count)
{
    int64_t chosen[DUMP_COLUMNS], any = 0;
    for (size_t i = 0; i < dump->count; i++)
        any |= chosen[i] = values->of[dump->columns[i]];
    if (any)
        stack_profile_add(dump->profile, stack, chosen, labels, label_count);
}
