/* Reads the text heap profiles of gperftools (heapprofile, heap_v2, growth), jemalloc and Go.
 *
 *   gperftools   heap profile: COUNTS @ KIND        jemalloc   heap_v2/RATE
 *                COUNTS @ ADDRESS...                           @ ADDRESS...
 *                                                                t*: COUNTS
 * COUNTS is `LIVE_OBJECTS: LIVE_BYTES [ALL_OBJECTS: ALL_BYTES]`. Go writes gperftools' form with
 * the kind heap/TWICE_THE_RATE, and names in place of a memory map: after each stack, a line
 * `# ADDRESS FUNCTION+OFFSET FILE:LINE` for each frame. */
#include "report/read/legacy.h"
#include "report/util/text.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define GPERFTOOLS_HEADER "heap profile:"
#define SAMPLED_KIND "heap_v2/"
#define GO_KIND "heap/"
#define GO_TRAILER "# runtime.MemStats"
#define MAPS_HEADER "MAPPED_LIBRARIES:"
#define HEADER_SEARCH_BYTES (4 * KIB)

/* Frames of an allocator that was linked into the program. */
#define ALLOCATOR_FRAMES                                                                          \
    "(__libc_|__|tc_|je_)?(malloc|calloc|realloc|memalign|posix_memalign|aligned_alloc|"          \
    "p?valloc|mallocx|rallocx)|tc_new.*|tcmalloc::.*|operator new(\\[\\])?|(je_)?malloc_default|" \
    "(je_)?prof_backtrace.*"

struct pair {
    int64_t objects, bytes;
};

struct counts {
    struct pair live, all;
};

struct heap_reader {
    struct legacy_builder builder;
    struct line_reader lines;
    struct error *error;
    bool is_jemalloc, is_go, has_allocations;
    int64_t unread_objects; /* Those that the header counts, less those of the stacks so far. */
    bool awaits_counts;     /* jemalloc: a stack was read, and its counts were not. */
    int64_t rate_bytes;     /* 1 if nothing was sampled. */
    int64_t sample_count;
};

/* The take functions skip space, then move the cursor past what they find. */
static bool take_text(const char **cursor, const char *text)
{
    *cursor += strspn(*cursor, " \t");
    if (!text_starts_with(*cursor, text))
        return false;
    *cursor += strlen(text);
    return true;
}

static bool take_number(const char **cursor, int base, uint64_t *number)
{
    *cursor += strspn(*cursor, " \t");
    if (!isdigit((unsigned char)**cursor))
        return false;
    char *end;
    errno = 0;
    *number = strtoull(*cursor, &end, base);
    *cursor = end;
    return !errno;
}

static bool take_count(const char **cursor, int64_t *count)
{
    uint64_t number;
    if (!take_number(cursor, 10, &number) || number > INT64_MAX)
        return false;
    *count = (int64_t)number;
    return true;
}

static bool take_pair(const char **cursor, struct pair *pair)
{
    return take_count(cursor, &pair->objects) && take_text(cursor, ":") &&
           take_count(cursor, &pair->bytes);
}

static bool take_counts(const char **cursor, struct counts *counts)
{
    return take_pair(cursor, &counts->live) && take_text(cursor, "[") &&
           take_pair(cursor, &counts->all) && take_text(cursor, "]");
}

/* Skips comments, and the "%warn" lines that tcmalloc writes when sampling is off. */
static const char *next_line(struct line_reader *lines)
{
    const char *line;
    while ((line = line_reader_next(lines)) && (*line == '%' || *line == '#'))
        continue;
    return line;
}

bool legacy_heap_recognize(struct bytes input)
{
    input.size = size_min(input.size, HEADER_SEARCH_BYTES);
    struct line_reader lines = line_reader_open(input);
    const char *line = next_line(&lines);
    bool found = line && (take_text(&line, GPERFTOOLS_HEADER) || take_text(&line, SAMPLED_KIND));
    free(lines.line.items);
    return found;
}

static bool fail_at_line(struct heap_reader *reader, const char *expected)
{
    return FAIL(reader->error, "line %zu: expected %s", reader->lines.number, expected);
}

static bool read_kind(struct heap_reader *reader, const char *kind)
{
    reader->rate_bytes = 1;
    if (take_text(&kind, SAMPLED_KIND))
        return take_count(&kind, &reader->rate_bytes) && !*kind;
    reader->is_go = take_text(&kind, GO_KIND);
    if (reader->is_go) {
        bool ok = take_count(&kind, &reader->rate_bytes) && !*kind;
        reader->rate_bytes /= 2;
        return ok;
    }
    return strcmp(kind, "heapprofile") == 0 || strcmp(kind, "growth") == 0;
}

static bool read_header(struct heap_reader *reader)
{
    const char *line = next_line(&reader->lines);
    struct counts totals;
    reader->is_jemalloc = !take_text(&line, GPERFTOOLS_HEADER);
    if (reader->is_jemalloc) {
        if (!read_kind(reader, line) || !(line = next_line(&reader->lines)) ||
            !take_text(&line, "t*:") || !take_counts(&line, &totals))
            return fail_at_line(reader, "'heap_v2/RATE', then 't*: N: BYTES [N: BYTES]'");
        reader->has_allocations = totals.all.objects > 0;
        return true;
    }
    if (!take_counts(&line, &totals) || !take_text(&line, "@") || !take_text(&line, "") ||
        !read_kind(reader, line))
        return fail_at_line(reader, "'heap profile: N: BYTES [N: BYTES] @ KIND', where KIND is "
                                    "heapprofile, heap_v2/RATE, heap/RATE or growth");
    reader->unread_objects = totals.all.objects;
    /* In the other kinds the bracket only repeats the first pair. */
    reader->has_allocations = reader->is_go || strcmp(line, "heapprofile") == 0 ||
                              totals.all.objects > totals.live.objects;
    return true;
}

static void describe_profile(const struct heap_reader *reader)
{
    struct profile *profile = reader->builder.profile;
    if (reader->has_allocations) {
        profile_add_type(profile, "alloc_objects", "count");
        profile_add_type(profile, "alloc_space", "bytes");
    }
    profile_add_type(profile, "inuse_objects", "count");
    profile_add_type(profile, "inuse_space", "bytes");
    profile->default_type = profile_intern(profile, "inuse_space");
    profile->drop_frames = profile_intern(profile, ALLOCATOR_FRAMES);
    profile->period_type.name = profile_intern(profile, "space");
    profile->period_type.unit = profile_intern(profile, "bytes");
    profile->period = reader->rate_bytes;
}

/* Ends the lines at the memory map, and reads that first, because samples need it. */
static bool read_maps(struct heap_reader *reader)
{
    struct bytes *rest = &reader->lines.rest;
    const uint8_t *header = memmem(rest->start, rest->size, MAPS_HEADER, strlen(MAPS_HEADER));
    if (!header)
        return FAIL(reader->error, "the file is cut short: it has no " MAPS_HEADER " section");
    struct bytes maps = bytes_after(*rest, header - rest->start);
    rest->size -= maps.size;
    return legacy_read_maps(&reader->builder, maps, reader->error);
}

static bool read_addresses(struct heap_reader *reader, const char *text)
{
    reader->builder.addresses.count = 0;
    for (uint64_t address; *text;) {
        if (!take_number(&text, 16, &address))
            return fail_at_line(reader, "hexadecimal addresses after '@'");
        if (reader->builder.addresses.count == READ_MAX_DEPTH)
            return FAIL_TOO_DEEP(reader->error);
        ARRAY_PUSH(&reader->builder.addresses, address - 1); /* All are return addresses. */
    }
    return true;
}

/* A block of S bytes was sampled with probability 1 - exp(-S / RATE). Truncates, as pprof does. */
static struct pair unsample(struct pair pair, int64_t rate_bytes)
{
    if (rate_bytes <= 1 || !pair.objects || !pair.bytes)
        return pair;
    double scale = 1 / -expm1(-((double)pair.bytes / (double)pair.objects) / (double)rate_bytes);
    return (struct pair){value_round(trunc((double)pair.objects * scale)),
                         value_round(trunc((double)pair.bytes * scale))};
}

static bool add_sample(struct heap_reader *reader, struct counts counts)
{
    struct legacy_builder *builder = &reader->builder;
    size_t first = 0;
    while (first + 1 < builder->addresses.count &&
           legacy_is_in_profiler(builder, builder->addresses.items[first]))
        first++;

    struct pair all = unsample(counts.all, reader->rate_bytes);
    struct pair live = unsample(counts.live, reader->rate_bytes);
    int64_t all_values[] = {all.objects, all.bytes, live.objects, live.bytes};
    int64_t live_values[] = {live.objects, live.bytes};
    reader->sample_count = value_add(
        reader->sample_count, reader->has_allocations ? counts.all.objects : counts.live.objects);
    /* As in pprof, a label gives the mean size of a block. */
    struct pair sized = counts.live.objects ? counts.live : counts.all;
    const char *bytes = profile_intern(builder->profile, "bytes");
    struct label size = {.key = bytes,
                         .text = profile_intern(builder->profile, ""),
                         .unit = bytes,
                         .number = sized.objects ? sized.bytes / sized.objects : 0};
    struct sample sample = {.values = reader->has_allocations ? all_values : live_values,
                            .labels = &size,
                            .label_count = size.number > 0};
    return legacy_add_sample(builder, first, sample, reader->error);
}

static bool read_gperftools_line(struct heap_reader *reader, const char *line)
{
    struct counts counts;
    if (!take_counts(&line, &counts) || !take_text(&line, "@"))
        return fail_at_line(reader, "'N: BYTES [N: BYTES] @ ADDRESS...'");
    return read_addresses(reader, line) && add_sample(reader, counts);
}

static bool read_jemalloc_line(struct heap_reader *reader, const char *line)
{
    struct counts counts;
    if (reader->awaits_counts) {
        reader->awaits_counts = false;
        if (!take_text(&line, "t*:") || !take_counts(&line, &counts))
            return fail_at_line(reader, "'t*: N: BYTES [N: BYTES]'");
        return add_sample(reader, counts);
    }
    reader->awaits_counts = take_text(&line, "@");
    if (reader->awaits_counts)
        return read_addresses(reader, line);
    bool is_of_one_thread = line[0] == 't' && isdigit((unsigned char)line[1]);
    return is_of_one_thread || fail_at_line(reader, "'@ ADDRESS...'");
}

/* Takes what follows the '#'. Go leaves out the name where it knows none. */
static bool read_go_frame(struct heap_reader *reader, const char *text)
{
    struct profile *profile = reader->builder.profile;
    struct location location = {.mapping = NO_INDEX};
    if (!take_number(&text, 16, &location.address))
        return true;
    char *name = checked_strdup(text + strspn(text, " \t")), *offset = strstr(name, "+0x");
    struct line line = {0};
    if (offset) {
        char *file = offset + strcspn(offset, " \t"), *colon = strrchr(file, ':');
        *offset = '\0';
        if (colon) {
            *colon = '\0';
            line.number = strtoul(colon + 1, NULL, 10);
        }
        line.function = profile_add_function(
            profile, (struct function){.name = name, .file = file + strspn(file, " \t")});
        location.lines = &line;
        location.line_count = 1;
    }
    ARRAY_PUSH(&reader->builder.stack, profile_add_location(profile, location));
    free(name);
    return reader->builder.stack.count <= READ_MAX_DEPTH || FAIL_TOO_DEEP(reader->error);
}

/* Leaves `*line` at the first line after the stack's frames. */
static bool read_go_sample(struct heap_reader *reader, const char **line)
{
    struct legacy_builder *builder = &reader->builder;
    struct counts counts;
    if (!take_counts(line, &counts) || !take_text(line, "@"))
        return fail_at_line(reader, "'N: BYTES [N: BYTES] @ ADDRESS...'");
    bool ok = read_addresses(reader, *line);
    while (ok && (*line = line_reader_next(&reader->lines)) && **line == '#' &&
           strcmp(*line, GO_TRAILER) != 0)
        ok = read_go_frame(reader, *line + 1);
    if (builder->stack.count)
        builder->addresses.count = 0;
    reader->unread_objects = value_add(reader->unread_objects, -counts.all.objects);
    return ok && add_sample(reader, counts);
}

static bool read_go_samples(struct heap_reader *reader)
{
    const char *line = line_reader_next(&reader->lines);
    while (line && *line != '#')
        if (!read_go_sample(reader, &line))
            return false;
    return line || reader->unread_objects <= 0 ||
           FAIL(reader->error, "the file is cut short: its stacks do not add up to its header");
}

static bool read_all(struct heap_reader *reader)
{
    if (!read_header(reader) || (!reader->is_go && !read_maps(reader)))
        return false;
    describe_profile(reader);
    if (reader->is_go && !read_go_samples(reader))
        return false;
    for (const char *line; (line = next_line(&reader->lines));)
        if (!(reader->is_jemalloc ? read_jemalloc_line : read_gperftools_line)(reader, line))
            return false;
    if (reader->awaits_counts)
        return fail_at_line(reader, "the last stack's counts");
    profile_add_numbers_fact(reader->builder.profile, "samples", &reader->sample_count, 1);
    return true;
}

bool legacy_heap_read(struct profile *profile, struct bytes input, struct error *error)
{
    struct heap_reader reader = {
        .builder.profile = profile,
        .lines = line_reader_open(input),
        .error = error,
    };
    bool ok = read_all(&reader);
    free(reader.lines.line.items);
    return legacy_finish(&reader.builder, ok, error);
}
