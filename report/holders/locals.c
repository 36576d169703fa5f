#include "report/holders/locals.h"

#include "base/arch/unwind.h"
#include "report/symbolize/scopes.h"

#include <dwarf.h>

struct search {
    const struct type_index *types;
    struct frame_state frame;
    struct frame_word word;
    uint64_t pc; /* as the file counts it */
    uint64_t frame_base;
    struct local *local;
};

static bool location_of(const struct search *search, Dwarf_Die *die, unsigned name,
                        Dwarf_Op **steps, size_t *count)
{
    Dwarf_Attribute attribute;
    return dwarf_attr(die, name, &attribute) &&
           dwarf_getlocation_addr(&attribute, search->pc, steps, count, 1) == 1 && *count;
}

/* Both return 0 for what is not known. */
static uint64_t register_value(const struct search *search, int number)
{
    return number == ARCH_SP   ? search->frame.sp
           : number == ARCH_FP ? search->frame.frame_pointer
                               : 0;
}

static uint64_t address_of(const struct search *search, const Dwarf_Op *step)
{
    uint64_t base = step->atom == DW_OP_fbreg    ? search->frame_base
                    : step->atom <= DW_OP_breg31 ? register_value(search, step->atom - DW_OP_breg0)
                                                 : 0;
    return base ? base + step->number : 0;
}

static uint64_t frame_base_of(const struct search *search, Dwarf_Die *function)
{
    Dwarf_Op *steps;
    size_t count;
    if (!location_of(search, function, DW_AT_frame_base, &steps, &count) || count != 1)
        return 0;
    if (steps->atom == DW_OP_call_frame_cfa)
        return search->frame.cfa;
    return steps->atom <= DW_OP_reg31 ? register_value(search, steps->atom - DW_OP_reg0) : 0;
}

/* If the piece of a variable at this location holds the word, adds where to the local's offset. */
static bool piece_holds_word(const struct search *search, const Dwarf_Op *step, uint64_t bytes)
{
    if (search->word.is_register)
        return search->word.place <= DW_OP_reg31 - DW_OP_reg0 &&
               step->atom == DW_OP_reg0 + search->word.place;
    uint64_t start = address_of(search, step);
    if (!start || search->word.place - start >= bytes)
        return false;
    search->local->offset += search->word.place - start;
    search->local->bytes_from_word = start + bytes - search->word.place;
    return true;
}

/* An optimizer may split a variable into pieces, each of which has a location of its own. */
static bool variable_holds_word(const struct search *search, Dwarf_Die *variable)
{
    struct local *local = search->local;
    Dwarf_Op *steps;
    size_t count;
    Dwarf_Word bytes;
    *local = (struct local){.name = die_name(variable)};
    if (!location_of(search, variable, DW_AT_location, &steps, &count) ||
        !die_type(variable, &local->type) || !type_index_resolve(search->types, &local->type) ||
        dwarf_aggregate_size(&local->type, &bytes) != 0)
        return false;
    if (count == 1)
        return piece_holds_word(search, steps, bytes);
    for (size_t first = 0, i = 0; i < count && steps[i].atom != DW_OP_bit_piece; i++) {
        if (steps[i].atom != DW_OP_piece)
            continue;
        if (i == first + 1 && piece_holds_word(search, &steps[first], steps[i].number))
            return true;
        local->offset += steps[i].number;
        first = i + 1;
    }
    return false;
}

static bool find_in_scope(struct search *search, Dwarf_Die *scope, int depth)
{
    Dwarf_Die die;
    if (depth > DWARF_MAX_NESTING)
        return false;
    if (dwarf_tag(scope) == DW_TAG_subprogram)
        search->frame_base = frame_base_of(search, scope);
    for (int status = dwarf_child(scope, &die); depth && !status;
         status = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if ((tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) &&
            variable_holds_word(search, &die))
            return true;
    }
    for (int status = dwarf_child(scope, &die); !status; status = dwarf_siblingof(&die, &die)) {
        if ((dwarf_tag(&die) == DW_TAG_namespace || dwarf_haspc(&die, search->pc) == 1) &&
            find_in_scope(search, &die, depth + 1))
            return true;
    }
    return false;
}

bool locals_find(struct modules *modules, struct frame_state frame, struct frame_word word,
                 struct local *local)
{
    struct process_module *module = modules_find(modules, frame.pc);
    Dwarf *dwarf = modules_dwarf(modules, module);
    if (!dwarf)
        return false;
    struct search search = {&modules->types, frame, word, frame.pc - module->bias, 0, local};
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;) {
        if (unit.addr && dwarf_haspc(&unit, search.pc) == 1)
            return find_in_scope(&search, &unit, 0);
    }
    return false;
}
