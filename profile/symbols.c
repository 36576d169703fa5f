/* The few addresses of a module go into buckets by address. Then one pass over its many symbols,
 * which are never sorted, looks into the buckets that each symbol covers. */
#include "profile/symbols.h"

#include "base/numbers.h"
#include "base/os/descriptor.h"
#include "base/os/helper_process.h"
#include "base/own_memory.h"
#include "base/side_task.h"
#include "base/sort.h"
#include "profile/module_file.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    BUCKET_SHIFT = 11,
    SYMBOLS_PER_READ = 1024,
    NAME_BYTES_PER_READ = 256,
    NAMES_PER_SORT = 2048,
    NEAR_NAMES_BYTES = 8192,
    MAX_NAME_BYTES = 16384, /* longer names are cut */
};

/* One for each location, by id. */
struct query {
    location_id next_in_module;
    location_id next_in_bucket;
    uint32_t symbol; /* the best one so far, in search.matches; counts from 1 */
};

struct match {
    Elf64_Sym symbol;
    function_id function;
};

/* A location that has a symbol. */
struct naming {
    uint32_t name_offset, symbol;
    location_id location;
};

struct search {
    struct locations *locations;
    struct query *queries;
    const struct module *module;
    location_id first;
    struct module_file file;
    struct own_array modules, buckets; /* of location_id */
    struct own_array matches, namings;
    bool is_out_of_memory;
};

static location_id *bucket_of(const struct search *search, uintptr_t address)
{
    return (location_id *)search->buckets.data +
           ((address - search->module->code_start) >> BUCKET_SHIFT);
}

static bool fill_buckets(struct search *search)
{
    size_t count = ((search->module->code_end - search->module->code_start) >> BUCKET_SHIFT) + 1;
    search->buckets.bytes = 0;
    if (!own_array_extend(&search->buckets, count * sizeof(location_id)))
        return false;
    for (location_id id = search->first; id; id = search->queries[id].next_in_module) {
        location_id *bucket = bucket_of(search, locations_get(search->locations, id)->address);
        search->queries[id].next_in_bucket = *bucket;
        *bucket = id;
    }
    return true;
}

/* Returns the length, without a version such as "@@GLIBC_2.2.5". */
static size_t read_name(const struct search *search, const Elf64_Sym *symbol, char *name,
                        size_t capacity)
{
    size_t length = 0, got = 0;
    do {
        got =
            module_file_read(&search->file, search->file.strings_offset + symbol->st_name + length,
                             name + length, size_min(NAME_BYTES_PER_READ, capacity - 1 - length));
        length += got;
    } while (got && !memchr(name + length - got, '\0', got));
    name[length] = '\0';
    return strcspn(name, "@");
}

/* Among aliases, people know `read` better than `__read`, and `free` better than `cfree`. */
static bool is_better(const struct search *search, const Elf64_Sym *symbol, const Elf64_Sym *old)
{
    if (symbol->st_size != old->st_size)
        return symbol->st_size < old->st_size;
    char name[NAME_BYTES_PER_READ], old_name[NAME_BYTES_PER_READ];
    size_t length = read_name(search, symbol, name, sizeof name);
    size_t old_length = read_name(search, old, old_name, sizeof old_name);
    size_t underscores = strspn(name, "_"), old_underscores = strspn(old_name, "_");
    return underscores != old_underscores ? underscores < old_underscores : length < old_length;
}

static struct match *match_at(const struct search *search, uint32_t number)
{
    return (struct match *)search->matches.data + number - 1;
}

static uint32_t add_match(struct search *search, const Elf64_Sym *symbol)
{
    struct match match = {.symbol = *symbol};
    if (!own_array_append(&search->matches, &match, sizeof match)) {
        search->is_out_of_memory = true;
        return 0;
    }
    return (uint32_t)(search->matches.bytes / sizeof match);
}

static void offer_symbol(struct search *search, const Elf64_Sym *symbol)
{
    const struct module *module = search->module;
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    uintptr_t start = module->bias + symbol->st_value;
    if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) || !symbol->st_size ||
        symbol->st_shndx == SHN_UNDEF || start < module->code_start || start >= module->code_end)
        return;
    size_t bytes = size_min(symbol->st_size, module->code_end - start);
    uint32_t number = 0, rival = 0;
    bool wins = true;
    for (const location_id *bucket = bucket_of(search, start);
         bucket <= bucket_of(search, start + bytes - 1); bucket++) {
        for (location_id id = *bucket; id; id = search->queries[id].next_in_bucket) {
            struct query *query = &search->queries[id];
            if (locations_get(search->locations, id)->address - start >= bytes)
                continue;
            if (query->symbol != rival) {
                rival = query->symbol;
                wins = !rival || is_better(search, symbol, &match_at(search, rival)->symbol);
            }
            if (wins && !number)
                number = add_match(search, symbol);
            if (wins)
                query->symbol = number;
        }
    }
}

/* Most symbols lie in one or two empty buckets. Sifting them out takes no branch, which the CPU
 * could not predict. */
static size_t find_candidates(const struct search *search, const Elf64_Sym *symbols, size_t count,
                              uint16_t *candidates)
{
    const location_id *buckets = (const location_id *)search->buckets.data;
    const size_t last_bucket = search->buckets.bytes / sizeof *buckets - 1;
    const uintptr_t shift = search->module->bias - search->module->code_start;
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        uintptr_t start = shift + symbols[i].st_value;
        size_t first = size_min(start >> BUCKET_SHIFT, last_bucket);
        size_t last = size_min((start + symbols[i].st_size) >> BUCKET_SHIFT, last_bucket);
        candidates[found] = (uint16_t)i;
        found += (buckets[first] | buckets[last] | (last - first) >> 1) != 0;
    }
    return found;
}

static void offer_symbols(struct search *search)
{
    Elf64_Sym chunk[SYMBOLS_PER_READ];
    const struct module_file *file = &search->file;
    for (uint64_t offset = 0; offset < file->symbols_bytes; offset += sizeof chunk) {
        size_t bytes = module_file_read(file, file->symbols_offset + offset, chunk,
                                        size_min(sizeof chunk, file->symbols_bytes - offset));
        if (!bytes)
            return;
        uint16_t candidates[SYMBOLS_PER_READ] = {0};
        size_t count = find_candidates(search, chunk, bytes / sizeof *chunk, candidates);
        for (size_t i = 0; i < count; i++)
            offer_symbol(search, &chunk[candidates[i]]);
        side_task_yield_if_due();
    }
}

static int compare_namings(const void *left, const void *right)
{
    return COMPARE(((const struct naming *)left)->name_offset,
                   ((const struct naming *)right)->name_offset);
}

/* Names the first, and those whose names lie near enough to share its read. Returns the next. */
static const struct naming *copy_near_names(struct search *search, const struct naming *first,
                                            const struct naming *end)
{
    const struct naming *last = first;
    while (last + 1 < end && last[1].name_offset - first->name_offset < NEAR_NAMES_BYTES)
        last++;
    char near[NEAR_NAMES_BYTES + NAME_BYTES_PER_READ], long_name[MAX_NAME_BYTES];
    size_t got =
        module_file_read(&search->file, search->file.strings_offset + first->name_offset, near,
                         last->name_offset - first->name_offset + NAME_BYTES_PER_READ);
    for (const struct naming *naming = first; naming <= last; naming++) {
        struct match *match = match_at(search, naming->symbol);
        size_t at = naming->name_offset - first->name_offset;
        bool is_whole = at < got && memchr(near + at, '\0', got - at);
        size_t length = match->function ? 0
                        : is_whole      ? strcspn(near + at, "@")
                                   : read_name(search, &match->symbol, long_name, sizeof long_name);
        if (length)
            match->function =
                locations_add_function(search->locations, is_whole ? near + at : long_name, length);
        locations_get(search->locations, naming->location)->function = match->function;
    }
    return last + 1;
}

static void copy_names(struct search *search)
{
    search->namings.bytes = 0;
    for (location_id id = search->first; id; id = search->queries[id].next_in_module) {
        uint32_t symbol = search->queries[id].symbol;
        if (!symbol)
            continue;
        struct naming naming = {match_at(search, symbol)->symbol.st_name, symbol, id};
        search->is_out_of_memory |= !own_array_append(&search->namings, &naming, sizeof naming);
    }
    struct naming *namings = (struct naming *)search->namings.data;
    size_t count = search->namings.bytes / sizeof *namings;
    /* A sort cannot pause, so it takes a part at a time. */
    for (size_t done = 0; done < count; done += NAMES_PER_SORT) {
        size_t part = size_min(count - done, NAMES_PER_SORT);
        sort_in_place(namings + done, part, sizeof *namings, compare_namings);
        for (const struct naming *next = namings + done; next < namings + done + part;) {
            next = copy_near_names(search, next, namings + done + part);
            side_task_yield_if_due();
        }
    }
}

/* Returns the error of opening the file. */
static int search_module(struct search *search)
{
    int error = module_file_open(&search->file, search->module);
    if (error)
        return error;
    search->matches.bytes = 0;
    if (fill_buckets(search)) {
        offer_symbols(search);
        copy_names(search);
    } else {
        search->is_out_of_memory = true;
    }
    module_file_close(&search->file);
    return 0;
}

/* Runs in a helper process, where closing a descriptor to make room takes nothing from the program.
 */
static int search_module_with_room(void *search)
{
    descriptor_close(STDIN_FILENO);
    return search_module(search);
}

bool symbols_name_locations(struct locations *locations)
{
    location_id count = locations_count(locations);
    struct search search = {
        .locations = locations,
        .queries = own_memory_map((count + 1) * sizeof(struct query)),
    };
    if (!search.queries)
        return false;
    size_t module_limit = MODULE_NONE + 1;
    for (location_id id = 1; id <= count; id++)
        module_limit = size_max(module_limit, locations_get(locations, id)->module + 1);
    location_id *first_in_module =
        own_array_extend(&search.modules, module_limit * sizeof(location_id));
    if (!first_in_module) {
        own_memory_unmap(search.queries);
        return false;
    }
    for (location_id id = 1; id <= count; id++) {
        location_id *first = &first_in_module[locations_get(locations, id)->module];
        search.queries[id].next_in_module = *first;
        *first = id;
    }
    for (size_t module = MODULE_NONE + 1; module < module_limit; module++) {
        if (!first_in_module[module])
            continue;
        search.module = module_get((module_id)module);
        search.first = first_in_module[module];
        if (search_module(&search) == EMFILE)
            helper_process_run(search_module_with_room, &search);
    }
    own_array_free(&search.buckets);
    own_array_free(&search.matches);
    own_array_free(&search.namings);
    own_array_free(&search.modules);
    own_memory_unmap(search.queries);
    return !search.is_out_of_memory && !locations->out_of_memory;
}
