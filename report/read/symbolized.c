/* Reads what `jeprof --raw` and gperftools' `pprof --raw` write: names, then a legacy profile.
 *
 *   --- symbol
 *   binary=PATH
 *   0xADDRESS OUTER--INLINED
 *   ---
 *   --- heap            (or "growth", or "profile" for CPU time) */
#include "report/read/legacy.h"
#include "report/util/text.h"

#include <stdlib.h>
#include <string.h>

#define SECTION "---"
#define BINARY "binary="
#define INLINE_SEPARATOR "--"
enum { HEADER_SEARCH_BYTES = 256 };

struct symbols {
    struct key_table addresses;
    ARRAY(const char *) names; /* For each address; interned in the profile. */
    const char *binary;
};

bool symbolized_recognize(struct bytes input)
{
    input.size = size_min(input.size, HEADER_SEARCH_BYTES);
    struct line_reader lines = line_reader_open(input);
    const char *line = line_reader_next(&lines);
    bool found = line && strcmp(line, SECTION " symbol") == 0;
    free(lines.line.items);
    return found;
}

/* Leaves the reader at the start of the legacy profile. */
static bool read_symbols(struct profile *profile, struct line_reader *lines,
                         struct symbols *symbols, struct error *error)
{
    line_reader_next(lines);
    for (const char *line; (line = line_reader_next(lines));) {
        if (text_starts_with(line, SECTION " "))
            return true;
        if (text_starts_with(line, BINARY))
            symbols->binary = profile_intern(profile, line + strlen(BINARY));
        if (text_starts_with(line, BINARY) || strcmp(line, SECTION) == 0)
            continue;
        char *name;
        uint64_t address = strtoull(line, &name, 16);
        if (!text_starts_with(line, "0x"))
            return FAIL(error, "line %zu: expected '0xADDRESS NAME'", lines->number);
        if (key_table_add(&symbols->addresses, &address, sizeof(address)) == symbols->names.count)
            ARRAY_PUSH(&symbols->names, profile_intern(profile, name + strspn(name, " \t")));
        if (symbols->names.count > READ_MAX_ENTRIES)
            return FAIL_TOO_MANY(error);
    }
    return FAIL(error, "the file is cut short: no profile follows its symbols");
}

/* The table lists callers by their return address minus one, as locations have them, but a heap
 * stack's leaf by the return address itself. */
static const char *find_name(const struct symbols *symbols, uint64_t address)
{
    for (uint64_t step = 0; step <= 1; step++) {
        uint64_t key = address + step;
        uint32_t index = key_table_find(&symbols->addresses, &key, sizeof(key));
        if (index < symbols->names.count && *symbols->names.items[index])
            return symbols->names.items[index];
    }
    return NULL;
}

static char *last_separator(char *name, char *end)
{
    for (char *at = end; at > name + 1;) {
        at--;
        bool is_operator = at - name >= (ptrdiff_t)strlen("operator") &&
                           text_starts_with(at - strlen("operator"), "operator");
        if (text_starts_with(at, INLINE_SEPARATOR) && at[strlen(INLINE_SEPARATOR)] && !is_operator)
            return at;
    }
    return NULL;
}

static void name_location(struct profile *profile, uint32_t location, const char *joined)
{
    ARRAY(struct line) lines = {0};
    char *names = checked_strdup(joined);
    for (char *end = names + strlen(names); end && lines.count < READ_MAX_DEPTH;) {
        end = last_separator(names, end);
        struct function function = {.name = end ? end + strlen(INLINE_SEPARATOR) : names};
        ARRAY_PUSH(&lines, (struct line){profile_add_function(profile, function), 0});
        if (end)
            *end = '\0';
    }
    profile_set_lines(profile, location, lines.items, lines.count);
    free(lines.items);
    free(names);
}

static void apply_symbols(struct profile *profile, const struct symbols *symbols)
{
    bool lacks_names = false;
    for (uint32_t i = 0; i < profile->locations.count; i++) {
        const char *name = find_name(symbols, profile->locations.items[i].address);
        if (name)
            name_location(profile, i, name);
        lacks_names |= !name && profile->locations.items[i].mapping == NO_INDEX;
    }
    size_t kept = 0;
    ARRAY_EACH (comment, &profile->comments)
        if (lacks_names || !text_ends_with(*comment, LEGACY_UNMAPPED_WARNING))
            profile->comments.items[kept++] = *comment;
    profile->comments.count = kept;
    if (!profile->mappings.count && symbols->binary)
        profile_add_mapping(profile, (struct mapping){.path = symbols->binary});
}

static bool read_section(struct profile *profile, struct bytes input, struct error *error)
{
    if (legacy_cpu_recognize(input))
        return legacy_cpu_read(profile, input, error);
    if (legacy_heap_recognize(input))
        return legacy_heap_read(profile, input, error);
    return FAIL(error, "expected a heap or CPU profile after the symbols");
}

bool symbolized_read(struct profile *profile, struct bytes input, struct error *error)
{
    struct line_reader lines = line_reader_open(input);
    struct symbols symbols = {0};
    bool ok =
        read_symbols(profile, &lines, &symbols, error) && read_section(profile, lines.rest, error);
    if (ok)
        apply_symbols(profile, &symbols);
    key_table_free(&symbols.addresses);
    free(symbols.names.items);
    free(lines.line.items);
    return ok;
}
