#include "report/read/legacy.h"

#include "base/compiler.h"
#include "base/sort.h"
#include "report/util/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static const char *const profiler_libraries[] = {"libtcmalloc", "libjemalloc", "libprofiler."};

struct line_reader line_reader_open(struct bytes input)
{
    size_t mark_bytes = strlen(BYTE_ORDER_MARK);
    bool marked = input.size >= mark_bytes && memcmp(input.start, BYTE_ORDER_MARK, mark_bytes) == 0;
    return (struct line_reader){.rest = bytes_after(input, marked ? mark_bytes : 0)};
}

const char *line_reader_next(struct line_reader *reader)
{
    while (reader->rest.size) {
        struct bytes line = reader->rest;
        const uint8_t *newline = memchr(line.start, '\n', line.size);
        if (newline)
            line.size = newline + 1 - line.start;
        reader->rest = bytes_after(reader->rest, line.size);
        reader->number++;

        while (line.size && isspace(line.start[line.size - 1]))
            line.size--;
        while (line.size && isspace(*line.start))
            line = bytes_after(line, 1);
        if (line.size) {
            ARRAY_RESERVE(&reader->line, line.size + 1);
            *(char *)mempcpy(reader->line.items, line.start, line.size) = '\0';
            return reader->line.items;
        }
    }
    return NULL;
}

/* Takes a line of /proc/PID/maps if it describes code. The path points into the line. */
static bool parse_code_mapping(const char *line, struct mapping *mapping)
{
    char permissions[sizeof("rwxp")];
    int path_offset = 0;
    *mapping = (struct mapping){0};
    sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %n", &mapping->start,
           &mapping->limit, permissions, &mapping->file_offset, &path_offset);
    mapping->path = line + path_offset;
    return path_offset && strchr(permissions, 'x') && mapping->start < mapping->limit;
}

static bool could_be_program(const char *path)
{
    return *path && *path != '[' && !text_ends_with(path, ".so") &&
           !strstr(path_base_name(path), ".so.");
}

static void add_program_mapping(struct profile *profile, struct bytes text)
{
    struct line_reader lines = {.rest = text};
    struct mapping mapping;
    for (const char *line; !profile->mappings.count && (line = line_reader_next(&lines));)
        if (parse_code_mapping(line, &mapping) && could_be_program(mapping.path))
            profile_add_mapping(profile, mapping);
    free(lines.line.items);
}

static int compare_regions(const void *left, const void *right)
{
    const struct legacy_region *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

bool legacy_read_maps(struct legacy_builder *builder, struct bytes text, struct error *error)
{
    add_program_mapping(builder->profile, text);
    struct line_reader lines = {.rest = text};
    struct mapping mapping;
    ARRAY_RESERVE(&builder->regions, 1);
    for (const char *line; (line = line_reader_next(&lines));)
        if (parse_code_mapping(line, &mapping) && builder->regions.count <= READ_MAX_ENTRIES)
            ARRAY_PUSH(&builder->regions,
                       (struct legacy_region){mapping.start, mapping.limit,
                                              profile_add_mapping(builder->profile, mapping)});
    free(lines.line.items);
    qsort(builder->regions.items, builder->regions.count, sizeof(struct legacy_region),
          compare_regions);
    /* Behind a table of symbols the map may be only its title, which ends in a colon. */
    builder->map_ends_midline = text.size && !strchr("\n:", text.start[text.size - 1]);
    return builder->regions.count <= READ_MAX_ENTRIES || FAIL_TOO_MANY(error);
}

static int compare_address_to_region(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct legacy_region *region = item;
    return (address >= region->limit) - (address < region->start);
}

static struct location locate(const struct legacy_builder *builder, uint64_t address)
{
    const struct legacy_region *region =
        !builder->regions.count ? NULL
                                : bsearch(&address, builder->regions.items, builder->regions.count,
                                          sizeof(*region), compare_address_to_region);
    if (!region)
        return (struct location){.address = address, .mapping = NO_INDEX};
    uint64_t start = builder->profile->mappings.items[region->mapping].start;
    return (struct location){.address = address - region->start + start,
                             .mapping = region->mapping};
}

bool legacy_is_in_profiler(const struct legacy_builder *builder, uint64_t address)
{
    uint32_t mapping = locate(builder, address).mapping;
    if (mapping == NO_INDEX)
        return false;
    const char *name = path_base_name(builder->profile->mappings.items[mapping].path);
    for (size_t i = 0; i < COUNT_OF(profiler_libraries); i++)
        if (text_starts_with(name, profiler_libraries[i]))
            return true;
    return false;
}

bool legacy_add_sample(struct legacy_builder *builder, size_t first, struct sample sample,
                       struct error *error)
{
    struct profile *profile = builder->profile;
    for (size_t i = first; i < builder->addresses.count; i++) {
        struct location location = locate(builder, builder->addresses.items[i]);
        builder->met_unmapped_address |= location.mapping == NO_INDEX;
        ARRAY_PUSH(&builder->stack, profile_add_location(profile, location));
    }
    sample.locations = builder->stack.items;
    sample.depth = builder->stack.count;
    profile_add_sample(profile, sample);
    builder->stack.count = 0;
    return size_max(profile->samples.count, profile->locations.count) <= READ_MAX_ENTRIES ||
           FAIL_TOO_MANY(error);
}

bool legacy_finish(struct legacy_builder *builder, bool ok, struct error *error)
{
    free(builder->addresses.items);
    free(builder->regions.items);
    free(builder->stack.items);
    if (!ok || !builder->met_unmapped_address)
        return ok;
    if (builder->map_ends_midline)
        return FAIL(error, "the file is cut short in its memory map");
    profile_add_fact(builder->profile, "warning", LEGACY_UNMAPPED_WARNING);
    return true;
}
