/* Finds the function, and the calls inlined into it, around each of a unit's addresses, in one
 * walk that passes over everything that holds none of them. One thread for each Dwarf handle. */
#pragma once

#include "report/symbolize/address_set.h"
#include "report/util/memory.h"

#include <elfutils/libdw.h>

/* Entries nested deeper than this are not read. */
enum { DWARF_MAX_NESTING = 512 };

struct scope {
    Dwarf_Die die;
    struct scope *caller; /* What this was inlined into; NULL for a real function */
};

/* Sets innermost[i], which starts as NULL, for each address that lies in a function. The scopes
 * are kept in the arena. */
void scopes_find(Dwarf_Die *unit, struct address_set set, struct scope **innermost,
                 struct arena *arena);
