#include "report/symbolize/scopes.h"

#include <dwarf.h>

struct walk {
    struct address_set set;
    struct scope **innermost;
    struct arena *arena;
    size_t unplaced; /* Addresses that are in no function yet */
    bool thorough;
};

/* Moves the addresses that the entry covers from the caller's scope into a new one, and returns
 * that. Returns NULL if there are none. */
static struct scope *claim_addresses(struct walk *walk, Dwarf_Die *die, struct scope *caller)
{
    struct scope *scope = NULL;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
        if (is_discarded_code(start))
            continue;
        for (size_t i = address_set_first_from(walk->set, start);
             i < walk->set.count && walk->set.addresses[i] < end; i++) {
            if (walk->innermost[i] != caller)
                continue;
            if (!scope) {
                scope = arena_allocate(walk->arena, sizeof(*scope));
                *scope = (struct scope){*die, caller};
            }
            walk->innermost[i] = scope;
            walk->unplaced -= !caller;
        }
    }
    return scope;
}

static void find_inlined_calls(struct walk *walk, Dwarf_Die *parent, struct scope *caller,
                               unsigned depth)
{
    Dwarf_Die die;
    if (depth > DWARF_MAX_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        switch (dwarf_tag(&die)) {
        case DW_TAG_inlined_subroutine: {
            struct scope *scope = claim_addresses(walk, &die, caller);
            if (scope)
                find_inlined_calls(walk, &die, scope, depth + 1);
            break;
        }
        case DW_TAG_lexical_block:
        case DW_TAG_try_block:
        case DW_TAG_catch_block:
            find_inlined_calls(walk, &die, caller, depth + 1);
            break;
        default:
            break;
        }
    } while (dwarf_siblingof(&die, &die) == 0);
}

static bool may_hold_functions(const struct walk *walk, int tag, bool in_function)
{
    switch (tag) {
    case DW_TAG_namespace:
    case DW_TAG_module:
        return true;
    case DW_TAG_subprogram:
    case DW_TAG_lexical_block:
        return walk->thorough;
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
        return walk->thorough || in_function;
    default:
        return false;
    }
}

static void find_functions(struct walk *walk, Dwarf_Die *parent, bool in_function, unsigned depth)
{
    Dwarf_Die die;
    if (depth > DWARF_MAX_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram) {
            if (dwarf_hasattr(&die, DW_AT_declaration))
                continue;
            struct scope *scope = claim_addresses(walk, &die, NULL);
            if (scope)
                find_inlined_calls(walk, &die, scope, depth + 1);
        }
        if (may_hold_functions(walk, tag, in_function))
            find_functions(walk, &die, in_function || tag == DW_TAG_subprogram, depth + 1);
    } while (walk->unplaced > 0 && dwarf_siblingof(&die, &die) == 0);
}

void scopes_find(Dwarf_Die *unit, struct address_set set, struct scope **innermost,
                 struct arena *arena)
{
    /* Most of a unit is types, and most functions stand outside them. Only lambdas, nested
     * functions and some languages' methods need the second walk. */
    struct walk walk = {set, innermost, arena, .unplaced = set.count};
    find_functions(&walk, unit, false, 0);
    walk.thorough = true;
    if (walk.unplaced > 0)
        find_functions(&walk, unit, false, 0);
}
