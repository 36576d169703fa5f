/* Changes the addresses that a loaded libc's symbol table gives to later look-ups, in this
 * process's memory. One thread at a time for each libc. No function here calls malloc. */
#pragma once

#include "base/exports.h"

/* The loader reads this where the table itself cannot be written. It starts as zeros, and lasts as
 * long as the module. */
struct symbol_copy {
    Elf64_Dyn entry; /* stands in for the module's DT_SYMTAB */
    Elf64_Sym *symbols;
};

struct symbol_edit {
    struct exports exports;
    uintptr_t start, end; /* of the pages that have been made writable, if any */
};

/* False if the table is out of reach. */
bool symbol_edit_begin(struct symbol_edit *edit, const struct link_map *module,
                       struct symbol_copy *copy);

/* Changes every version that has the address `version`, or the default one for NULL. False if
 * there is no such function, or the target is 0. */
bool symbol_edit_point(const struct symbol_edit *edit, const char *name, const void *version,
                       uintptr_t target);

void symbol_edit_end(const struct symbol_edit *edit);
