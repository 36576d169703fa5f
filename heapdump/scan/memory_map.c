#include "heapdump/scan/memory_map.h"

#include "base/compiler.h"
#include "base/numbers.h"
#include "base/os/os.h"
#include "base/os/own_files.h"
#include "base/os/whole_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Reading so many unused pages would take seconds, and asking about each of them milliseconds. */
#define VAST_BYTES (4 * GIB)
/* Shared pages leave the page table in a fork and when they are evicted, so a mapping up to this
 * size is read whole. */
#define SMALL_SHARED_BYTES (4 * MIB)

/* A search engine may have thousands of read-only files mapped, of a few megabytes each. */
#define SMALL_READ_ONLY_BYTES (256 * KIB)

/* Reading so few pages is cheaper than asking about them. */
enum { MAX_PAGES_UNASKED = 2 };

/* Enough for a thousand mappings, so that the kernel need not list them twice. */
#define FIRST_TEXT_BYTES (128 * KIB)
/* What smaps says of each mapping, with room to spare. */
enum { DETAILS_BYTES = 1200 };

/* By how a mapping's name starts; the first match counts. */
static const struct {
    const char *prefix;
    enum mapping_kind kind;
} kinds[] = {
    {"[heap]", MAPPING_ANONYMOUS},
    {"[stack", MAPPING_ANONYMOUS},
    {"[anon", MAPPING_ANONYMOUS},
    {"[", MAPPING_SPECIAL},
    {"/dev/zero", MAPPING_ANONYMOUS},
    {"/dev/shm/", MAPPING_FILE},
    {"/dev/", MAPPING_SPECIAL},
    {"/sys/", MAPPING_SPECIAL},
    {"/memfd:", MAPPING_ANONYMOUS},
    {"/SYSV", MAPPING_ANONYMOUS},
    {"/anon_hugepage", MAPPING_ANONYMOUS},
    {"/", MAPPING_FILE},
};

static bool starts_with(const char *line, const char *start)
{
    return !strncmp(line, start, strlen(start));
}

static enum mapping_kind kind_of(const char *name)
{
    if (*name == '\n' || !*name)
        return MAPPING_ANONYMOUS;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (starts_with(name, kinds[i].prefix))
            return kinds[i].kind;
    }
    return MAPPING_SPECIAL;
}

static const char *next_field(const char *field)
{
    field += strcspn(field, " \n");
    return field + strspn(field, " ");
}

/* "START-END rwxp OFFSET DEVICE INODE NAME" */
static bool parse_line(const char *line, struct mapping *mapping)
{
    char *dash = NULL;
    mapping->start = strtoul(line, &dash, 16);
    if (*dash != '-')
        return false;
    mapping->end = strtoul(dash + 1, NULL, 16);
    const char *rights = next_field(line);
    if (strcspn(rights, " \n") != strlen("rwxp"))
        return false;
    mapping->is_readable = rights[0] == 'r';
    mapping->is_writable = rights[1] == 'w';
    mapping->is_executable = rights[2] == 'x';
    mapping->is_shared = rights[3] == 's';
    const char *inode = next_field(next_field(next_field(rights)));
    mapping->inode = strtoull(inode, NULL, 10);
    mapping->kind = kind_of(next_field(inode));
    return mapping->start < mapping->end;
}

static bool has_flag(const char *line, const char *flag)
{
    return memmem(line, strcspn(line, "\n"), flag, strlen(flag)) != NULL;
}

/* The kernel prints Rss first. It leaves out the pages of hugetlbfs. */
static void parse_detail(const char *line, struct mapping *mapping)
{
    if (!strchr("ARSV", *line)) /* spares most lines the parsing */
        return;
    size_t bytes = strtoull(next_field(line), NULL, 10) * KIB;
    if (starts_with(line, "Rss:")) {
        mapping->used_bytes = mapping->resident_bytes = bytes;
    } else if (starts_with(line, "Anonymous:")) {
        mapping->anonymous_bytes = bytes;
    } else if (starts_with(line, "Swap:")) {
        mapping->used_bytes += bytes;
        mapping->may_be_swapped = bytes != 0;
    } else if (starts_with(line, "VmFlags:")) {
        mapping->is_left_out_of_forks = has_flag(line, " dc") || has_flag(line, " wf");
        if (has_flag(line, " ht"))
            mapping->used_bytes = SIZE_MAX;
    }
}

bool memory_map_parse(const char *text, struct own_array *mappings)
{
    for (const char *line = text; *line;) {
        struct mapping mapping = {.used_bytes = SIZE_MAX, .may_be_swapped = true};
        if (parse_line(line, &mapping)) {
            if (!own_array_append(mappings, &mapping, sizeof mapping))
                return false;
        } else if (mappings->bytes) {
            parse_detail(line, (struct mapping *)(mappings->data + mappings->bytes) - 1);
        }
        line = strchrnul(line, '\n');
        line += *line == '\n';
    }
    return true;
}

/* A buffer that grew leaves its earlier self in the text, so read until it has not. */
static int read_text(const char *path, struct own_array *text)
{
    if (!own_array_extend(text, FIRST_TEXT_BYTES))
        return -ENOMEM;
    for (;;) {
        size_t capacity = text->capacity;
        int error = whole_file_read(path, SIZE_MAX, text);
        if (error || text->capacity == capacity)
            return error;
    }
}

static int read_mappings(struct memory_map *map, const char *path)
{
    own_array_free(&map->mappings);
    int error = read_text(path, &map->text);
    return error ?: memory_map_parse(map->text.data, &map->mappings) ? 0 : -ENOMEM;
}

static bool is_vast(const struct mapping *mapping)
{
    return mapping->is_readable && mapping->end - mapping->start > VAST_BYTES &&
           (mapping->kind == MAPPING_ANONYMOUS || (mapping->is_writable && !mapping->is_shared));
}

static bool needs_details(const struct memory_map *map)
{
    for (const struct mapping *at = memory_map_begin(map); at < memory_map_end(map); at++) {
        if (!map->pages.skips_holes && is_vast(at))
            return true;
    }
    return false;
}

static bool is_affordable(const struct memory_map *map)
{
    for (const struct mapping *at = memory_map_begin(map); at < memory_map_end(map); at++) {
        if (is_vast(at) && at->used_bytes && at->used_bytes < at->end - at->start - VAST_BYTES &&
            !page_table_knows(&map->pages, at->may_be_swapped))
            return false;
    }
    return true;
}

int memory_map_read(struct memory_map *map, enum memory_map_detail detail)
{
    *map = (struct memory_map){.pages = page_table_open()};
    /* Emulators know only the first name, which is empty once the main thread has ended. */
    int error = read_mappings(map, "/proc/self/maps");
    if (error || !map->text.bytes)
        error = read_mappings(map, OWN_MAPS_PATH);
    if (!error && (detail == MEMORY_MAP_DETAILED || needs_details(map))) {
        /* With room for the whole text, the kernel walks the page tables only once. */
        size_t count = map->mappings.bytes / sizeof(struct mapping);
        own_array_extend(&map->text, count * DETAILS_BYTES);
        error = read_mappings(map, "/proc/thread-self/smaps");
    }
    return error ?: is_affordable(map) ? 0 : -E2BIG;
}

void memory_map_free(struct memory_map *map)
{
    page_table_close(&map->pages);
    own_array_free(&map->text);
    own_array_free(&map->mappings);
}

const struct mapping *memory_map_from(const struct memory_map *map, uintptr_t address)
{
    const struct mapping *low = memory_map_begin(map), *high = memory_map_end(map);
    while (low < high) {
        const struct mapping *middle = low + (high - low) / 2;
        if (middle->end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_writable_part(const struct mapping *other, const struct mapping *mapping)
{
    return other->inode == mapping->inode && other->is_writable;
}

static bool is_read_only_file(const struct mapping *mapping)
{
    return mapping->kind == MAPPING_FILE && !mapping->is_writable;
}

static bool is_small(const struct mapping *mapping)
{
    return mapping->end - mapping->start <=
           (is_read_only_file(mapping) ? SMALL_READ_ONLY_BYTES : SMALL_SHARED_BYTES);
}

/* A read-only part of a module was once written if it borders on the writable part: the loader or
 * the program has sealed it. A shared mapping may be sealed too, but a large one is likelier to be
 * a database. */
bool memory_map_may_hold_pointers(const struct memory_map *map, const struct mapping *mapping)
{
    if (mapping->kind != MAPPING_FILE)
        return mapping->kind == MAPPING_ANONYMOUS;
    if (mapping->is_shared || mapping->is_writable)
        return mapping->is_writable || is_small(mapping);
    return !mapping->is_executable &&
           ((mapping > memory_map_begin(map) && is_writable_part(mapping - 1, mapping)) ||
            (mapping + 1 < memory_map_end(map) && is_writable_part(mapping + 1, mapping)));
}

static void each_used_run(const struct memory_map *map, const struct mapping *mapping,
                          uintptr_t start, uintptr_t end, address_range_visitor *visit,
                          void *context)
{
    const struct page_query query = {
        .start = start,
        .end = end,
        .is_shared = mapping->is_shared,
        .may_be_swapped = mapping->may_be_swapped || mapping->is_shared,
        .wants_only_unshared = map->skips_inherited_pages,
        .most_bytes = mapping->used_bytes,
        .visit = visit,
        .context = context,
    };
    bool wants_pages_of_others =
        mapping->is_shared && !is_read_only_file(mapping) && !map->skips_inherited_pages;
    if (end - start <= MAX_PAGES_UNASKED * os_page_bytes() ||
        (wants_pages_of_others && is_small(mapping)))
        visit(start, end, context);
    else if (mapping->is_shared && mapping->kind == MAPPING_FILE && map->pages.file < 0 &&
             !is_small(mapping))
        return; /* to read all of a large file would cost too much */
    else if (!wants_pages_of_others || mapping->kind != MAPPING_ANONYMOUS || is_vast(mapping) ||
             !page_table_each_resident(&map->pages, &query))
        page_table_each_used(&map->pages, &query);
}

void memory_map_each_used(const struct memory_map *map, uintptr_t start, uintptr_t end,
                          address_range_visitor *visit, void *context)
{
    for (const struct mapping *mapping = memory_map_from(map, start);
         start < end && mapping < memory_map_end(map) && mapping->start < end; mapping++) {
        if (mapping->is_readable && !(mapping->is_shared && map->skips_shared_mappings))
            each_used_run(map, mapping, size_max(start, mapping->start),
                          size_min(end, mapping->end), visit, context);
    }
}
