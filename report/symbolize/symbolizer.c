#include "report/symbolize/symbolizer.h"

#include "base/sort.h"
#include "report/symbolize/advice.h"
#include "report/symbolize/dwarf_frames.h"
#include "report/symbolize/locate.h"
#include "report/symbolize/name.h"
#include "report/symbolize/symbol_table.h"
#include "report/util/file.h"
#include "report/util/key_table.h"
#include "report/util/text.h"

#include <stdlib.h>
#include <string.h>

/* Other profilers spell a few names in their own way, even for the right file. */
enum { TOLERATED_MISMATCH_ONE_IN = 20 };

struct symbolizer {
    struct locator locator;
    struct arena arenas[JOBS_MAX_WORKERS];
    struct key_table symbols;
    struct advice_list advice;
};

struct placed_query {
    uint64_t address;
    struct symbolizer_query *query;
};

/* The work on one module. */
struct resolution {
    struct symbolizer *symbolizer;
    const struct symbolizer_module *module;
    struct elf_file *binary, *separate_debug_file, *shared_debug_file;
    char *other_build;
    struct symbol_table symbols;
    ARRAY(struct placed_query) placed; /* By address */
    struct module_outcome outcome;
};

struct symbolizer *symbolizer_new(const struct symbolizer_options *options)
{
    struct symbolizer *symbolizer = checked_calloc(1, sizeof(*symbolizer));
    locator_init(&symbolizer->locator, options);
    return symbolizer;
}

static int compare_placed(const void *left, const void *right)
{
    const struct placed_query *a = left, *b = right;
    return COMPARE(a->address, b->address);
}

static void place_queries(struct resolution *work, struct symbolizer_query *queries, size_t count)
{
    ARRAY_RESERVE(&work->placed, count);
    for (size_t i = 0; i < count; i++) {
        /* patchelf moves the offsets of such a program, but neither its addresses nor its ID. */
        uint64_t address = queries[i].address;
        if (elf_file_has_fixed_code_at(work->binary, address) ||
            elf_file_address_of(work->binary, queries[i].file_offset, &address))
            ARRAY_PUSH(&work->placed, (struct placed_query){address, &queries[i]});
    }
    qsort(work->placed.items, work->placed.count, sizeof(struct placed_query), compare_placed);
}

static void read_symbols(struct resolution *work)
{
    if (!elf_file_has_dwarf(work->binary))
        work->separate_debug_file = locate_debug_file(&work->symbolizer->locator, work->binary);
    const struct elf_file *debug = work->separate_debug_file;
    bool debug_has_symbols = debug && elf_section_of_type(debug->elf, SHT_SYMTAB);
    symbol_table_read(&work->symbols, debug_has_symbols ? debug : work->binary);
    work->outcome.is_stripped = work->symbols.only_exports;
}

static bool is_same_function(const char *symbol, const char *other_symbol)
{
    char *name = name_display(symbol, NAME_SHORT), *other = name_display(other_symbol, NAME_SHORT);
    bool same = strcmp(name, other) == 0;
    free(other);
    free(name);
    return same;
}

static bool has_alias(const struct function_symbol *symbol, uint64_t address, const char *name)
{
    for (; symbol; symbol = symbol_covering(symbol->enclosing, address)) {
        if (strcmp(symbol->name, name) == 0 || is_same_function(symbol->name, name))
            return true;
    }
    return false;
}

/* Without a build ID, only the stored symbols can give a rebuilt file away. */
static bool contradicts_profile(const struct resolution *work)
{
    if (work->module->build_id && *work->module->build_id)
        return false;
    size_t agreeing = 0, differing = 0;
    for (size_t i = 0; i < work->placed.count; i++) {
        const char *stored = work->placed.items[i].query->symbol;
        if (!stored || !*stored)
            continue;
        uint64_t address = work->placed.items[i].address;
        const struct function_symbol *found = symbol_table_find(&work->symbols, address);
        if (has_alias(found, address, stored))
            agreeing++;
        else if (found || !work->symbols.only_exports)
            differing++;
    }
    return differing * TOLERATED_MISMATCH_ONE_IN > agreeing + differing;
}

/* With neither, as in gperftools' files, only its date can. */
static bool may_be_rebuilt(const struct resolution *work)
{
    const struct symbolizer_module *module = work->module;
    if ((module->build_id && *module->build_id) || !module->profiled_ns)
        return false;
    ARRAY_EACH (placed, &work->placed)
        if (placed->query->symbol && *placed->query->symbol)
            return false;
    return path_modified_ns(work->binary->path) > module->profiled_ns;
}

static void find_dwarf_frames(struct resolution *work, struct frame_list *answers)
{
    const struct elf_file *file =
        work->separate_debug_file ? work->separate_debug_file : work->binary;
    if (!elf_file_has_dwarf(file) || work->placed.count == 0)
        return;
    const char *shared_link;
    work->shared_debug_file =
        locate_shared_debug_file(&work->symbolizer->locator, file, &shared_link);

    uint64_t *addresses = checked_calloc(work->placed.count, sizeof(*addresses));
    for (size_t i = 0; i < work->placed.count; i++)
        addresses[i] = work->placed.items[i].address;
    /* libdw follows references to such a file into the wrong one. */
    work->outcome.has_supplement = elf_file_section_named(file, ".debug_sup") != NULL;
    struct dwarf_lookup lookup = {
        .file = file,
        .shared_file = work->shared_debug_file,
        .reads_only_lines = work->outcome.has_supplement,
        .shown_name = path_base_name(work->module->path),
        .set = {addresses, work->placed.count},
        .arenas = work->symbolizer->arenas,
        .answers = answers,
    };
    if (!dwarf_frames_find(&lookup))
        work->outcome.damaged_file = file->path;
    work->outcome.missing_debug_part =
        shared_link && !work->shared_debug_file ? shared_link : lookup.missing_split_file;
    free(addresses);
}

/* The function that really exists is named by its symbol, the profile's own if possible. So it has
 * one name whether or not its binary and its DWARF are still at hand. */
static void answer(struct symbolizer *symbolizer, struct symbolizer_query *query,
                   const char *file_symbol, struct frame_list list)
{
    const char *symbol = query->symbol && *query->symbol ? query->symbol : file_symbol;
    if (list.count == 0) {
        if (!symbol)
            return;
        list = (struct frame_list){arena_allocate(symbolizer->arenas, sizeof(*list.frames)), 1};
        list.frames->file = "";
    }
    struct symbolizer_frame *outermost = &list.frames[list.count - 1];
    if (symbol)
        outermost->function = key_table_intern(&symbolizer->symbols, symbol);
    if (outermost->function) {
        query->frames = list.frames;
        query->frame_count = list.count;
    }
}

static void answer_from_binary(struct resolution *work, struct symbolizer_query *queries,
                               size_t count)
{
    place_queries(work, queries, count);
    read_symbols(work);
    if (contradicts_profile(work)) {
        work->outcome.other_build = work->binary->path;
        return;
    }
    work->outcome.binary = work->binary->path;
    work->outcome.may_be_rebuilt = may_be_rebuilt(work);
    struct frame_list *answers = checked_calloc(work->placed.count, sizeof(*answers));
    find_dwarf_frames(work, answers);
    for (size_t i = 0; i < work->placed.count; i++) {
        const struct placed_query *placed = &work->placed.items[i];
        const struct function_symbol *symbol = symbol_table_find(&work->symbols, placed->address);
        answer(work->symbolizer, placed->query, symbol ? symbol->name : NULL, answers[i]);
    }
    free(answers);
}

static void end_resolution(struct resolution *work)
{
    advice_add(&work->symbolizer->advice, work->module, &work->outcome);
    free(work->placed.items);
    free(work->other_build);
    symbol_table_free(&work->symbols);
    elf_file_close(work->shared_debug_file);
    elf_file_close(work->separate_debug_file);
    elf_file_close(work->binary);
}

bool symbolizer_resolve(struct symbolizer *symbolizer, const struct symbolizer_module *module,
                        struct symbolizer_query *queries, size_t count)
{
    if (count == 0)
        return true;
    for (size_t i = 0; i < count; i++) {
        queries[i].frames = NULL;
        queries[i].frame_count = 0;
    }
    struct resolution work = {symbolizer, module, .outcome.address_count = count};
    work.binary = locate_binary(&symbolizer->locator, module, &work.other_build);
    work.outcome.other_build = work.other_build;
    if (work.binary)
        answer_from_binary(&work, queries, count);
    for (size_t i = 0; i < count; i++) {
        if (queries[i].frame_count == 0)
            answer(symbolizer, &queries[i], NULL, (struct frame_list){0});
        if (queries[i].frame_count)
            continue;
        work.outcome.unnamed_count++;
        work.outcome.unnamed_share += queries[i].shares.own;
        if (queries[i].shares.cumulative > work.outcome.largest_unnamed_share)
            work.outcome.largest_unnamed_share = queries[i].shares.cumulative;
    }
    bool has_binary = work.outcome.binary != NULL;
    end_resolution(&work);
    return has_binary;
}

void symbolizer_print_advice(struct symbolizer *symbolizer)
{
    advice_print(&symbolizer->advice);
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    locator_free(&symbolizer->locator);
    for (size_t i = 0; i < JOBS_MAX_WORKERS; i++)
        arena_free(&symbolizer->arenas[i]);
    key_table_free(&symbolizer->symbols);
    advice_free(&symbolizer->advice);
    free(symbolizer);
}
