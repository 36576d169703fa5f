#include "report/symbolize/dwarf_frames.h"

#include "base/sort.h"
#include "report/symbolize/debug_sections.h"
#include "report/symbolize/function_namer.h"
#include "report/symbolize/scopes.h"
#include "report/symbolize/signature.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

/* A compilation unit, and the addresses that it answers for. */
struct unit {
    Dwarf_Off offset;
    ARRAY(size_t) indexes; /* In the lookup's set */
    bool is_split;
    const char *missing_split_file;
};

/* libdw's handles fill caches as they are read, so each worker has its own. */
struct handles {
    Dwarf *dwarf, *shared; /* On the images of debug_sections */
    Dwarf *on_disk;        /* Only for split units */
};

struct search {
    struct dwarf_lookup *lookup;
    struct debug_sections sections, shared_sections;
    struct handles handles[JOBS_MAX_WORKERS];
    ARRAY(struct unit) units;
};

/* What a worker holds while it reads one unit. */
struct unit_reader {
    struct arena *arena;
    struct line_table lines;
    struct function_namer namer;
};

static bool open_handles(struct search *search)
{
    for (size_t i = 0; i < JOBS_MAX_WORKERS; i++) {
        struct handles *handles = &search->handles[i];
        handles->dwarf = dwarf_begin_elf(search->sections.elf, DWARF_C_READ, NULL);
        if (!handles->dwarf)
            return false;
        if (search->shared_sections.elf)
            handles->shared = dwarf_begin_elf(search->shared_sections.elf, DWARF_C_READ, NULL);
        if (handles->shared)
            dwarf_setalt(handles->dwarf, handles->shared);
    }
    return true;
}

/* libdw looks for .dwo and .dwp files beside the file that it reads, and an image lies nowhere. */
static void open_handles_for_split_units(struct search *search)
{
    bool any_split = false;
    ARRAY_EACH (unit, &search->units)
        any_split |= unit->is_split;
    for (size_t i = 0; any_split && i < JOBS_MAX_WORKERS; i++)
        search->handles[i].on_disk = dwarf_begin_elf(search->lookup->file->elf, DWARF_C_READ, NULL);
}

static void claim_addresses(struct unit *unit, Dwarf_Die *die, struct address_set set, bool *taken)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
        if (is_discarded_code(start))
            continue;
        for (size_t i = address_set_first_from(set, start); i < set.count && set.addresses[i] < end;
             i++) {
            if (!taken[i])
                ARRAY_PUSH(&unit->indexes, i);
            taken[i] = true;
        }
    }
}

/* Goes by the units' own ranges, since clang writes no .debug_aranges. Of the many units that
 * describe one C++ template instance, the first is the one whose code the linker kept.
 * Returns false if not even the first unit can be read. */
static bool assign_units(struct search *search)
{
    struct address_set set = search->lookup->set;
    bool *taken = checked_calloc(set.count, sizeof(*taken));
    Dwarf *dwarf = search->handles[0].dwarf;
    Dwarf_Die die;
    uint8_t type;
    bool any_unit = false;
    for (Dwarf_CU *cu = NULL; dwarf_get_units(dwarf, cu, &cu, NULL, &type, &die, NULL) == 0;) {
        any_unit |= type >= DW_UT_compile && type <= DW_UT_split_type;
        if (type != DW_UT_compile && type != DW_UT_skeleton)
            continue;
        struct unit unit = {.offset = dwarf_dieoffset(&die), .is_split = type == DW_UT_skeleton};
        claim_addresses(&unit, &die, set, taken);
        if (unit.indexes.count > 0)
            ARRAY_PUSH(&search->units, unit);
    }
    free(taken);
    return any_unit;
}

static uint64_t number_attribute(Dwarf_Die *die, unsigned name, uint64_t if_absent)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : if_absent;
}

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

/* With split DWARF, a unit's entries are in a .dwo file, and only its lines are here. */
static Dwarf_Die entries_of(struct unit *unit, Dwarf_Die *die, struct arena *arena)
{
    Dwarf_Die split;
    if (!unit->is_split || dwarf_cu_info(die->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL) != 0)
        return *die;
    if (split.addr)
        return split;
    const char *name = text_attribute(die, DW_AT_dwo_name);
    if (name || (name = text_attribute(die, DW_AT_GNU_dwo_name)))
        unit->missing_split_file = arena_copy(arena, name, strlen(name));
    return *die;
}

static struct frame_list frames_of(struct unit_reader *reader, struct scope *scope,
                                   struct source_position position)
{
    if (!scope && !position.known)
        return (struct frame_list){0};
    size_t depth = 1;
    for (const struct scope *outer = scope; outer && outer->caller; outer = outer->caller)
        depth++;
    struct frame_list list = {arena_allocate(reader->arena, depth * sizeof(*list.frames)), 0};
    for (;; scope = scope->caller) {
        bool is_last = !scope || !scope->caller;
        struct symbolizer_frame frame = {
            .function = scope ? function_namer_name(&reader->namer, &scope->die) : NULL,
            .file =
                position.known ? line_table_path(&reader->lines, position.file, reader->arena) : "",
            .line = position.line,
            .signature = scope ? signature_of(&scope->die) : SIGNATURE_UNKNOWN,
        };
        if (frame.function || is_last)
            list.frames[list.count++] = frame;
        if (is_last)
            return list;
        position = (struct source_position){
            .file = number_attribute(&scope->die, DW_AT_call_file, UINT64_MAX),
            .line = number_attribute(&scope->die, DW_AT_call_line, 0),
            .known = true,
        };
    }
}

static int compare_indexes(const void *left, const void *right)
{
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    return COMPARE(a, b);
}

static struct address_set addresses_of(struct unit *unit, struct address_set all,
                                       struct arena *arena)
{
    size_t count = unit->indexes.count;
    qsort(unit->indexes.items, count, sizeof(size_t), compare_indexes);
    uint64_t *addresses = arena_allocate(arena, count * sizeof(*addresses));
    for (size_t i = 0; i < count; i++)
        addresses[i] = all.addresses[unit->indexes.items[i]];
    return (struct address_set){addresses, count};
}

static void read_unit(void *context, size_t job, size_t worker)
{
    struct search *search = context;
    struct dwarf_lookup *lookup = search->lookup;
    struct unit *unit = &search->units.items[job];
    const struct handles *handles = &search->handles[worker];
    Dwarf_Die die;
    if (!(unit->is_split && handles->on_disk &&
          dwarf_offdie(handles->on_disk, unit->offset, &die)) &&
        !dwarf_offdie(handles->dwarf, unit->offset, &die))
        return;

    struct arena scratch = {0}, *arena = &lookup->arenas[worker];
    struct unit_reader reader = {.arena = arena, .namer.arena = arena};
    struct address_set set = addresses_of(unit, lookup->set, &scratch);

    struct source_position *positions = arena_allocate(&scratch, set.count * sizeof(*positions));
    line_table_open(&reader.lines, &search->sections.lines,
                    number_attribute(&die, DW_AT_stmt_list, UINT64_MAX),
                    text_attribute(&die, DW_AT_comp_dir));
    line_table_find(&reader.lines, set, positions);

    struct scope **scopes = arena_allocate(&scratch, set.count * sizeof(struct scope *));
    Dwarf_Die entries = entries_of(unit, &die, arena);
    if (!lookup->reads_only_lines)
        scopes_find(&entries, set, scopes, &scratch);

    for (size_t i = 0; i < set.count; i++)
        lookup->answers[unit->indexes.items[i]] = frames_of(&reader, scopes[i], positions[i]);
    function_namer_free(&reader.namer);
    line_table_close(&reader.lines);
    arena_free(&scratch);
}

static void end_search(struct search *search)
{
    for (size_t i = 0; i < search->units.count; i++) {
        if (!search->lookup->missing_split_file)
            search->lookup->missing_split_file = search->units.items[i].missing_split_file;
        free(search->units.items[i].indexes.items);
    }
    free(search->units.items);
    for (size_t i = 0; i < JOBS_MAX_WORKERS; i++) {
        dwarf_end(search->handles[i].dwarf);
        dwarf_end(search->handles[i].shared);
        dwarf_end(search->handles[i].on_disk);
    }
    debug_sections_free(&search->shared_sections);
    debug_sections_free(&search->sections);
}

bool dwarf_frames_find(struct dwarf_lookup *lookup)
{
    struct search search = {.lookup = lookup};
    const char *name = lookup->shown_name;
    bool readable = debug_sections_load(&search.sections, lookup->file, name) &&
                    (!lookup->shared_file ||
                     debug_sections_load(&search.shared_sections, lookup->shared_file, name)) &&
                    open_handles(&search) && assign_units(&search);
    if (readable) {
        open_handles_for_split_units(&search);
        jobs_run(&(struct jobs){search.units.count, read_unit, &search, "reading units of", name});
    }
    end_search(&search);
    return readable;
}
