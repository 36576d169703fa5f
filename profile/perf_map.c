#include "profile/perf_map.h"

#include "base/os/descriptor.h"
#include "base/os/file_reading.h"
#include "base/os/trusted_file.h"
#include "base/sort.h"
#include "profile/perf_map_file.h"

#include <errno.h>
#include <string.h>

#define NO_NAMES "Generated code is shown as " JIT_UNNAMED
#define FLAGS                                                                                  \
    "Its names come from /tmp/perf-PID.map. Run node with --perf-basic-prof "                  \
    "--interpreted-frames-native-stack, java with -XX:+PreserveFramePointer "                  \
    "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit, Erlang with +JPperf map, or .NET " \
    "with DOTNET_PerfMapEnabled=1. Others, such as numba and LuaJIT, write none by default."

struct query {
    uintptr_t address;
    location_id location;
    bool is_written_later; /* its line came only after the address had turned up */
    uint64_t name_offset;  /* in the map; 0 without a line */
    size_t name_bytes;
};

struct search {
    struct locations *locations;
    struct query *queries; /* by address */
    size_t count;
    int descriptor;
};

static int by_address(const void *left, const void *right)
{
    return COMPARE(((const struct query *)left)->address, ((const struct query *)right)->address);
}

static struct query *first_query_from(const struct search *search, uintptr_t address)
{
    size_t low = 0, high = search->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (search->queries[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return search->queries + low;
}

/* The right line is the last one that had been written when the address turned up. A runtime that
 * writes late has no such line, and then it is the first. */
static void offer_line(const struct perf_map_line *line, void *context)
{
    const struct search *search = context;
    for (struct query *query = first_query_from(search, line->start);
         query < search->queries + search->count && query->address - line->start < line->bytes;
         query++) {
        bool is_later =
            line->offset >= locations_get(search->locations, query->location)->jit.map_bytes;
        if (!is_later || !query->name_offset)
            *query = (struct query){query->address, query->location, is_later, line->name_offset,
                                    line->name_bytes};
    }
}

/* A later line may describe code that has taken the sampled code's place. */
static bool line_applies(const struct query *query, const struct location *location)
{
    if (!query->name_offset || !query->is_written_later)
        return query->name_offset != 0;
    uint32_t fingerprint = jit_code_fingerprint(query->address);
    return !fingerprint || fingerprint == location->jit.fingerprint;
}

/* Returns how many locations it has named. */
static size_t copy_names(const struct search *search)
{
    char name[PERF_MAP_LINE_BYTES];
    size_t named = 0;
    uint64_t copied_offset = 0;
    function_id function = 0;
    for (struct query *query = search->queries; query < search->queries + search->count; query++) {
        struct location *location = locations_get(search->locations, query->location);
        if (!line_applies(query, location))
            continue;
        if (query->name_offset != copied_offset) {
            copied_offset = query->name_offset;
            size_t bytes = file_read_at(search->descriptor, copied_offset, name, query->name_bytes);
            function = bytes ? locations_add_function(search->locations, name, bytes) : 0;
        }
        location->function = function;
        named += function != 0;
    }
    return named;
}

static const char *name_from_map(struct search *search)
{
    char path[PERF_MAP_PATH_BYTES];
    perf_map_path(path);
    search->descriptor = trusted_file_open(path);
    if (search->descriptor == -EPERM)
        return NO_NAMES ": /tmp/perf-PID.map is not a plain file of the process's own user.";
    if (search->descriptor == -ESTALE)
        return NO_NAMES ": /tmp/perf-PID.map is left from an earlier process. " FLAGS;
    if (search->descriptor < 0)
        return NO_NAMES ". " FLAGS;
    sort_in_place(search->queries, search->count, sizeof(struct query), by_address);
    perf_map_each_line(search->descriptor, 0, offer_line, search);
    size_t named = copy_names(search);
    descriptor_close(search->descriptor);
    return 2 * named < search->count ? NO_NAMES " where /tmp/perf-PID.map has no name for it."
                                     : NULL;
}

const char *perf_map_name_locations(struct locations *locations)
{
    struct own_array queries = {0};
    for (location_id id = 1; id <= locations_count(locations); id++) {
        const struct location *location = locations_get(locations, id);
        struct query query = {.address = location->address, .location = id};
        if (location_is_generated(location) && !own_array_append(&queries, &query, sizeof query))
            locations->out_of_memory = true;
    }
    struct search search = {locations, (struct query *)queries.data,
                            queries.bytes / sizeof(struct query), -1};
    const char *advice = search.count ? name_from_map(&search) : NULL;
    function_id unnamed = 0;
    for (size_t i = 0; i < search.count; i++) {
        struct location *location = locations_get(locations, search.queries[i].location);
        if (!location->function && !unnamed)
            unnamed = locations_add_function(locations, JIT_UNNAMED, strlen(JIT_UNNAMED));
        location->function = location->function ?: unnamed;
    }
    own_array_free(&queries);
    return advice;
}
