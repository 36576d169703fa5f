/* Finds types by name and variables by address in DWARF, which has no such tables itself. */
#pragma once

#include "report/util/key_table.h"

#include <elfutils/libdw.h>

/* A thread-local variable goes by its offset, with this bit. */
#define ADDRESS_IS_THREAD_LOCAL (UINT64_C(1) << 63)

struct indexed_type {
    Dwarf_Die die;
    uint64_t fingerprint;
    bool is_ambiguous; /* a different type has the same name */
};

/* All zeros is an empty one. It lasts as long as the DWARF that was added. */
struct type_index {
    struct key_table type_keys, variable_keys, base_keys;
    ARRAY(struct indexed_type) types;
    ARRAY(Dwarf_Die) variables;
};

/* `bias` is added to the variables' addresses. Only the program's thread-local ones are kept. */
void type_index_add(struct type_index *index, Dwarf *dwarf, uint64_t bias, bool is_program);
void type_index_free(struct type_index *index);

/* Takes a name with its scopes, as a demangler or DWARF spells it, and the DWARF of the module
 * that has its vtable, or NULL. */
bool type_index_find_class(const struct type_index *index, const char *name, const Dwarf *dwarf,
                           Dwarf_Die *type);
bool type_index_find_variable(const struct type_index *index, uint64_t address, Dwarf_Die *type);

/* Drops typedefs and qualifiers, and replaces a mere declaration by its definition. False for void
 * and for a type that nothing defines. */
bool type_index_resolve(const struct type_index *index, Dwarf_Die *type);

/* Whether another structure starts with this one, so that a pointer to it may lead to more. */
bool type_index_is_base(const struct type_index *index, Dwarf_Die *type);

/* The type of a variable or a member, or what a pointer points to. */
bool die_type(Dwarf_Die *die, Dwarf_Die *type);
/* Never NULL. */
const char *die_name(Dwarf_Die *die);
bool die_is_structure(Dwarf_Die *die);
/* Of its name, size and members: equal for one structure in all compilation units. */
uint64_t die_fingerprint(Dwarf_Die *structure);
