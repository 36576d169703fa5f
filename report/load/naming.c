#include "report/load/naming.h"

#include "base/tool_protocol.h"
#include "report/symbolize/symbolizer.h"
#include "report/util/file.h"
#include "report/util/text.h"

#include <stdlib.h>
#include <string.h>

struct query_origin {
    struct profile *profile;
    uint32_t location;
};

/* The queries for one binary, and the location that each is about. */
struct batch {
    struct symbolizer_module module;
    ARRAY(struct symbolizer_query) queries;
    ARRAY(struct query_origin) origins;
};

struct batches {
    struct key_table modules;
    ARRAY(struct batch) list;
};

/* Some producers put a signature or nothing in the system name. */
static const char *symbol_of(const struct function *function)
{
    const char *system_name = function->system_name;
    bool mangled = text_starts_with(system_name, "_Z") || text_starts_with(system_name, "_R");
    return mangled || !*function->name ? system_name : function->name;
}

static uint32_t batch_for(struct batches *batches, struct symbolizer_module module)
{
    char *key = checked_format("%d %s %s", module.is_program, module.build_id, module.path);
    uint32_t index = key_table_add(&batches->modules, key, strlen(key));
    free(key);
    if (index == batches->list.count)
        ARRAY_PUSH(&batches->list, (struct batch){.module = module});
    struct symbolizer_module *known = &batches->list.items[index].module;
    if (module.profiled_ns < known->profiled_ns)
        known->profiled_ns = module.profiled_ns;
    return index;
}

static bool needs_binary(const struct profile *profile, const struct location *location,
                         const struct options *options)
{
    if (location->mapping == NO_INDEX || location_is_python(profile, location))
        return false;
    bool has_line = location->line_count && location->lines[0].number;
    return options->force_symbolize ||
           (!has_line && !profile->mappings.items[location->mapping].has_lines);
}

/* For each location, in the sample type that will be shown. */
static struct profile_shares *shares_of(const struct profile *profile, const char *type_name)
{
    struct profile_shares *shares = checked_calloc(profile->locations.count, sizeof(*shares));
    const void **counted_in = checked_calloc(profile->locations.count, sizeof(*counted_in));
    uint32_t type = type_name ? profile_find_named_type(profile, type_name) : NO_INDEX;
    if (type == NO_INDEX)
        type = profile_default_type(profile);
    double whole = (double)profile_magnitude(profile, type);
    ARRAY_EACH (sample, &profile->samples) {
        if (!sample->depth || !sample->values[type] || whole <= 0)
            continue;
        double share = (double)llabs(sample->values[type]) / whole;
        shares[sample->locations[0]].own += share;
        for (size_t level = 0; level < sample->depth; level++) {
            uint32_t location = sample->locations[level];
            if (counted_in[location] != sample)
                shares[location].cumulative += share;
            counted_in[location] = sample;
        }
    }
    free(counted_in);
    return shares;
}

static void gather_queries(struct batches *batches, const struct source *source,
                           const struct options *options)
{
    struct profile *profile = source->profile;
    int64_t profiled_ns = path_modified_ns(source->path);
    struct profile_shares *shares = shares_of(profile, options->sample_index);
    uint32_t *batch_of = checked_calloc(profile->mappings.count, sizeof(*batch_of));
    for (size_t i = 0; i < profile->mappings.count; i++) {
        const struct mapping *mapping = &profile->mappings.items[i];
        bool is_program = mapping->path == profile->mappings.items[0].path &&
                          mapping->build_id == profile->mappings.items[0].build_id;
        const char *build_id = is_program && !*mapping->build_id && options->build_id
                                   ? options->build_id
                                   : mapping->build_id;
        batch_of[i] = batch_for(batches, (struct symbolizer_module){.path = mapping->path,
                                                                    .build_id = build_id,
                                                                    .is_program = is_program,
                                                                    .profiled_ns = profiled_ns});
    }
    for (size_t i = 0; i < profile->locations.count; i++) {
        const struct location *location = &profile->locations.items[i];
        if (!needs_binary(profile, location, options))
            continue;
        const struct mapping *mapping = &profile->mappings.items[location->mapping];
        struct symbolizer_query query = {
            .file_offset = location->address - mapping->start + mapping->file_offset,
            .address = location->address,
            .shares = shares[i],
        };
        if (location->line_count)
            query.symbol = symbol_of(
                &profile->functions.items[location->lines[location->line_count - 1].function]);
        struct batch *batch = &batches->list.items[batch_of[location->mapping]];
        ARRAY_PUSH(&batch->queries, query);
        ARRAY_PUSH(&batch->origins, (struct query_origin){profile, i});
    }
    free(batch_of);
    free(shares);
}

static bool found_lines(const struct batch *batch)
{
    ARRAY_EACH (query, &batch->queries)
        if (query->frame_count && query->frames[0].line)
            return true;
    return false;
}

static void store_answer(struct query_origin origin, const struct symbolizer_query *query,
                         bool module_has_lines, bool has_binary)
{
    struct profile *profile = origin.profile;
    const struct location *location = &profile->locations.items[origin.location];
    struct mapping *mapping = &profile->mappings.items[location->mapping];
    mapping->has_lines |= module_has_lines;
    mapping->lacks_binary = !has_binary;
    if (!query->frame_count || (location->line_count && !query->frames[0].line &&
                                query->frame_count <= location->line_count))
        return; /* The answer adds nothing to the stored name. */

    struct line *lines = checked_calloc(query->frame_count, sizeof(*lines));
    for (size_t i = 0; i < query->frame_count; i++) {
        const struct symbolizer_frame *frame = &query->frames[i];
        struct function function = {frame->function, frame->function, frame->file, 0,
                                    frame->signature};
        lines[i] = (struct line){profile_add_function(profile, function), frame->line};
    }
    mapping->has_functions = true;
    profile_set_lines(profile, origin.location, lines, query->frame_count);
    free(lines);
}

static void symbolize(const struct source *const *sources, size_t count, const char *program,
                      const struct options *options)
{
    struct batches batches = {0};
    for (size_t i = 0; i < count; i++)
        gather_queries(&batches, sources[i], options);

    struct symbolizer_options where = {.program = program, .search_path = options->search_path};
    struct symbolizer *symbolizer = symbolizer_new(&where);
    ARRAY_EACH (batch, &batches.list) {
        bool has_binary = symbolizer_resolve(symbolizer, &batch->module, batch->queries.items,
                                             batch->queries.count);
        bool has_lines = found_lines(batch);
        for (size_t i = 0; i < batch->queries.count; i++)
            store_answer(batch->origins.items[i], &batch->queries.items[i], has_lines, has_binary);
        free(batch->queries.items);
        free(batch->origins.items);
    }
    symbolizer_print_advice(symbolizer);
    symbolizer_free(symbolizer);
    free(batches.list.items);
    key_table_free(&batches.modules);
}

static const char *trim_path(const char *path, const char *prefixes)
{
    while (prefixes && *prefixes) {
        size_t length = strcspn(prefixes, ":");
        if (length && strncmp(path, prefixes, length) == 0 &&
            (path[length] == '/' || prefixes[length - 1] == '/'))
            return path + length + strspn(path + length, "/");
        prefixes += length + (prefixes[length] == ':');
    }
    return path;
}

/* clang may number the lambdas of a whole file, as f::$_7, so that a new one renames all after it.
 */
static void drop_lambda_numbers(char *name)
{
    for (char *at = name; (at = strstr(at, "::$_"));) {
        at += strlen("::$_");
        const char *rest = at + strspn(at, DIGITS);
        memmove(at, rest, strlen(rest) + 1);
    }
}

static void set_display_names(struct profile *profile, const struct options *options)
{
    bool *is_python = checked_calloc(profile->functions.count, sizeof(bool));
    ARRAY_EACH (location, &profile->locations)
        if (location_is_python(profile, location))
            is_python[location->lines[0].function] = true;
    ARRAY_EACH (function, &profile->functions) {
        function->file = profile_intern(profile, trim_path(function->file, options->trim_path));
        if (is_python[function - profile->functions.items])
            continue;
        const char *symbol = symbol_of(function);
        char *name = name_display(symbol, options->name_style);
        if (options->base.count || options->diff_base.count)
            drop_lambda_numbers(name);
        if (!*function->system_name)
            function->system_name = symbol;
        function->name = profile_intern(profile, name);
        free(name);
    }
    free(is_python);
}

/* A module is the same one in a comparison, whether or not its file was still there. */
static void drop_deleted_marks(struct profile *profile)
{
    ARRAY_EACH (mapping, &profile->mappings) {
        if (!text_ends_with(mapping->path, DELETED_MARK))
            continue;
        char *path = checked_format("%.*s", (int)(strlen(mapping->path) - strlen(DELETED_MARK)),
                                    mapping->path);
        mapping->path = profile_intern(profile, path);
        free(path);
    }
}

void sources_name(const struct source *const *sources, size_t count, const char *program,
                  const struct options *options)
{
    if (options->symbolize)
        symbolize(sources, count, program, options);
    for (size_t i = 0; i < count; i++) {
        set_display_names(sources[i]->profile, options);
        if (options->format != FORMAT_PROTO)
            drop_deleted_marks(sources[i]->profile);
    }
}

static bool has_module_named(const struct profile *profile, const char *path)
{
    ARRAY_EACH (mapping, &profile->mappings)
        if (!strcmp(path_base_name(mapping->path), path_base_name(path)))
            return true;
    return false;
}

/* Whether a module that has lines in one profile was sampled without them in the other. */
static bool has_more_detail(const struct profile *detailed, const struct profile *other)
{
    struct key_table with_lines = {0};
    bool program_has_lines = false, found = false;
    ARRAY_EACH (location, &detailed->locations) {
        if (location->mapping == NO_INDEX || !location->line_count || !location->lines[0].number)
            continue;
        key_table_intern(&with_lines,
                         path_base_name(detailed->mappings.items[location->mapping].path));
        program_has_lines |= location->mapping == 0;
    }
    /* The two programs may have different names, but a sum's first one may be just a launcher. */
    program_has_lines =
        program_has_lines && !has_module_named(other, detailed->mappings.items[0].path);
    ARRAY_EACH (location, &other->locations) {
        if (location->mapping == NO_INDEX || other->mappings.items[location->mapping].has_lines ||
            (location->line_count && location->lines[0].number))
            continue;
        const char *name = path_base_name(other->mappings.items[location->mapping].path);
        found |= (location->mapping == 0 && program_has_lines) || key_table_has(&with_lines, name);
    }
    key_table_free(&with_lines);
    return found;
}

bool profiles_equally_detailed(const struct profile *a, const struct profile *b)
{
    return !has_more_detail(a, b) && !has_more_detail(b, a);
}
