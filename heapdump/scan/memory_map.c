#include "heapdump/scan/memory_map.h"

#include "base/compiler.h"
#include "base/numbers.h"
#include "base/os/call_filter.h"
#include "base/os/descriptor.h"
#include "base/os/os.h"
#include "base/os/own_files.h"
#include "base/os/whole_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

#define PAGE_PRESENT_OR_SWAPPED (UINT64_C(3) << 62)

enum {
    PAGES_PER_QUERY = 4096,
    /* Reading so few pages is cheaper than asking about them. */
    MAX_PAGES_UNASKED = 2,
};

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

static enum mapping_kind kind_of(const char *name)
{
    if (*name == '\n' || !*name)
        return MAPPING_ANONYMOUS;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (!strncmp(name, kinds[i].prefix, strlen(kinds[i].prefix)))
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

bool memory_map_parse(const char *text, struct own_array *mappings)
{
    for (const char *line = text; *line;) {
        struct mapping mapping = {0};
        if (parse_line(line, &mapping) && !own_array_append(mappings, &mapping, sizeof mapping))
            return false;
        line = strchrnul(line, '\n');
        line += *line == '\n';
    }
    return true;
}

/* A buffer that grew leaves its earlier self in the text, so read until it has not. */
static int read_text(const char *path, struct own_array *text)
{
    if (!own_array_extend(text, 1))
        return -ENOMEM;
    for (;;) {
        size_t capacity = text->capacity;
        int error = whole_file_read(path, SIZE_MAX, text);
        if (error || text->capacity == capacity)
            return error;
    }
}

int memory_map_read(struct memory_map *map)
{
    *map = (struct memory_map){.page_table = -1};
    /* Emulators know only the first name, which is empty once the main thread has ended. */
    int error = read_text("/proc/self/maps", &map->text);
    if (error || !map->text.bytes)
        error = read_text(OWN_MAPS_PATH, &map->text);
    if (error)
        return error;
    struct sysinfo system = {0};
    map->may_be_swapped =
        os_has_call_filter() || OS_CALL(SYS_sysinfo, &system) != 0 || system.totalswap != 0;
    if (map->may_be_swapped)
        map->page_table = descriptor_open("/proc/thread-self/pagemap", O_RDONLY);
    return memory_map_parse(map->text.data, &map->mappings) ? 0 : -ENOMEM;
}

void memory_map_free(struct memory_map *map)
{
    if (map->page_table >= 0)
        descriptor_close(map->page_table);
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

/* Sets the low bit of each used page's byte. mincore is quicker, but blind to swapped pages; the
 * page table shows those unless they are shared. */
static bool ask_which_are_used(const struct memory_map *map, const struct mapping *mapping,
                               uintptr_t first_page, size_t pages, uint8_t used[PAGES_PER_QUERY])
{
    memset(used, 0, pages);
    if (!map->may_be_swapped)
        return OS_CALL(SYS_mincore, first_page, pages * os_page_bytes(), used) == 0;
    uint64_t entries[PAGES_PER_QUERY];
    size_t bytes = pages * sizeof *entries;
    memset(entries, 0, bytes);
    size_t offset = first_page / os_page_bytes() * sizeof *entries;
    if (mapping->is_shared ||
        OS_CALL(SYS_pread64, map->page_table, entries, bytes, offset) != (long)bytes)
        return false;
    for (size_t i = 0; i < pages; i++)
        used[i] = (entries[i] & PAGE_PRESENT_OR_SWAPPED) != 0;
    return true;
}

static void each_used_run(const struct memory_map *map, const struct mapping *mapping,
                          uintptr_t start, uintptr_t end, address_range_visitor *visit,
                          void *context)
{
    const size_t page_bytes = os_page_bytes();
    while (start < end) {
        uintptr_t base = align_down(start, page_bytes);
        size_t pages = size_min((align_up(end, page_bytes) - base) / page_bytes, PAGES_PER_QUERY);
        uint8_t used[PAGES_PER_QUERY];
        if (pages <= MAX_PAGES_UNASKED || !ask_which_are_used(map, mapping, base, pages, used))
            memset(used, 1, pages);
        for (size_t page = 0; page < pages; page++) {
            size_t first = page;
            while (page < pages && (used[page] & 1))
                page++;
            if (page > first)
                visit(size_max(start, base + first * page_bytes),
                      size_min(end, base + page * page_bytes), context);
        }
        start = base + pages * page_bytes;
    }
}

void memory_map_each_used(const struct memory_map *map, uintptr_t start, uintptr_t end,
                          address_range_visitor *visit, void *context)
{
    for (const struct mapping *mapping = memory_map_from(map, start);
         mapping < memory_map_end(map) && mapping->start < end; mapping++) {
        if (mapping->is_readable)
            each_used_run(map, mapping, size_max(start, mapping->start),
                          size_min(end, mapping->end), visit, context);
    }
}
