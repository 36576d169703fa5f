/* What gperftools' and jemalloc's formats share: lines of text, stacks of bare addresses, and the
 * copy of /proc/PID/maps that ends each file. */
#pragma once

#include "report/read/formats.h"

/* Hands out lines without their surrounding space, and skips blank ones. Free `line.items`. */
struct line_reader {
    struct bytes rest;
    size_t number;
    ARRAY(char) line;
};

struct line_reader line_reader_open(struct bytes input);
/* Returns NULL at the end. The line lasts until the next call. */
const char *line_reader_next(struct line_reader *reader);

struct legacy_region {
    uint64_t start, limit;
    uint32_t mapping;
};

#define LEGACY_UNMAPPED_WARNING \
    "Some addresses are not in the file's memory map, so they have no names."

/* Adds samples to a profile, by way of the memory map. */
struct legacy_builder {
    struct profile *profile;
    ARRAY(uint64_t) addresses; /* The next sample's stack, leaf first, inside the instructions. */

    ARRAY(struct legacy_region) regions; /* Sorted. */
    ARRAY(uint32_t) stack;
    bool map_ends_midline, met_unmapped_address;
};

bool legacy_read_maps(struct legacy_builder *builder, struct bytes text, struct error *error);
/* Whether the address is in the library that wrote the file: the profiler or the allocator. */
bool legacy_is_in_profiler(const struct legacy_builder *builder, uint64_t address);
/* The sample brings values and labels. Its stack is what `stack` holds, then `addresses` from
 * `first` on. */
bool legacy_add_sample(struct legacy_builder *builder, size_t first, struct sample sample,
                       struct error *error);
/* Frees the builder. Returns `ok`, unless the memory map turned out to be cut. */
bool legacy_finish(struct legacy_builder *builder, bool ok, struct error *error);
