/* Names DWARF functions as their ELF symbols would. That is the linkage name where there is one.
 * gcc gives none to C++ functions that other files cannot call, so their scope is put together from
 * the entries around them, in the demangler's spelling. One thread for each namer. */
#pragma once

#include "report/util/key_table.h"

#include <elfutils/libdw.h>

/* All zeros but for `arena` is a new one. */
struct function_namer {
    struct arena *arena; /* Keeps the names */
    struct key_table entries;
    ARRAY(struct entry_facts) facts; /* By the entry's number in `entries` */
    ARRAY(void *) children;          /* The runs of addresses that facts refer to */
};

/* Takes a function or an inlined call. Returns NULL if it has no name. */
const char *function_namer_name(struct function_namer *namer, Dwarf_Die *die);
void function_namer_free(struct function_namer *namer);
