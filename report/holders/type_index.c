#include "report/holders/type_index.h"

#include "base/hash.h"
#include "report/symbolize/scopes.h"
#include "report/symbolize/shorten.h"
#include "report/util/text.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#define ANONYMOUS_SCOPE "(anonymous namespace)"

bool die_type(Dwarf_Die *die, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type);
}

const char *die_name(Dwarf_Die *die)
{
    return dwarf_diename(die) ?: "";
}

bool die_is_structure(Dwarf_Die *die)
{
    int tag = dwarf_tag(die);
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* Names. DWARF has `pair<const long int, Array<4> >` where a demangler has `pair<long const,
 * Array<4ul> >`. So a key ignores the order of neighbouring words, and words that say little. */

static uint64_t hash_word(const char *word, size_t length)
{
    if (strchr(DIGITS, word[0]))
        length = strspn(word, DIGITS);
    if ((length == strlen("int") && text_starts_with(word, "int")) ||
        (length == strlen("const") && text_starts_with(word, "const")))
        return 0;
    uint64_t hash = length;
    for (size_t i = 0; i < length; i++)
        hash = hash_mix(hash + (unsigned char)word[i]);
    return hash;
}

static uint64_t extend_key(uint64_t key, const char *name)
{
    while (*name) {
        size_t length = 0;
        while (is_word_letter(name[length]))
            length++;
        if (length)
            key += hash_word(name, length);
        else if (text_starts_with(name, "[abi:"))
            length = strcspn(name, "]") + (strchr(name, ']') != NULL);
        else if (*name != ' ')
            key = hash_mix(key + (unsigned char)*name);
        name += length ?: 1;
    }
    return key;
}

/* The key of all that precedes the names of the scope's members. */
static uint64_t key_inside(uint64_t outer_key, Dwarf_Die *scope)
{
    return extend_key(extend_key(outer_key, dwarf_diename(scope) ?: ANONYMOUS_SCOPE), "::");
}

static bool is_named_scope(Dwarf_Die *die)
{
    return dwarf_tag(die) == DW_TAG_namespace || die_is_structure(die);
}

static uint64_t key_of(Dwarf_Die *type)
{
    Dwarf_Die *scopes = NULL;
    uint64_t key = 0;
    for (int i = dwarf_getscopes_die(type, &scopes) - 1; i > 0; i--) {
        if (is_named_scope(&scopes[i]))
            key = key_inside(key, &scopes[i]);
    }
    free(scopes);
    return extend_key(key, die_name(type));
}

uint64_t die_fingerprint(Dwarf_Die *structure)
{
    uint64_t key = extend_key((uint64_t)dwarf_bytesize(structure), die_name(structure));
    Dwarf_Die member;
    for (int status = dwarf_child(structure, &member); !status;
         status = dwarf_siblingof(&member, &member)) {
        /* Compilers differ in how they list static members and the vtable's pointer. */
        if (dwarf_tag(&member) == DW_TAG_member && !dwarf_hasattr(&member, DW_AT_declaration) &&
            !dwarf_hasattr(&member, DW_AT_artificial))
            key = extend_key(hash_mix(key), die_name(&member));
    }
    return key;
}

/* Names of templates and of the standard library's insides mean the same everywhere. */
static bool may_be_reused(const char *name)
{
    return *name && *name != '_' && !strchr(name, '<');
}

static uint64_t key_in_module(uint64_t key, const Dwarf *dwarf)
{
    return hash_mix(key) + (uintptr_t)dwarf;
}

/* Indexing */

struct pass {
    struct type_index *index;
    uint64_t bias;
    bool is_program;
};

static void note_base(struct type_index *index, Dwarf_Die *structure)
{
    Dwarf_Die member, type;
    if (dwarf_child(structure, &member) != 0)
        return;
    int tag = dwarf_tag(&member);
    if ((tag == DW_TAG_member || tag == DW_TAG_inheritance) && die_type(&member, &type) &&
        dwarf_peel_type(&type, &type) == 0 && die_is_structure(&type))
        key_table_intern(&index->base_keys, die_name(&type));
}

/* Returns whether the key is new. */
static bool add_type(struct type_index *index, uint64_t key, struct indexed_type type)
{
    uint32_t number = key_table_add(&index->type_keys, &key, sizeof key);
    if (number < index->types.count) {
        struct indexed_type *known = &index->types.items[number];
        known->is_ambiguous |= known->fingerprint != type.fingerprint;
        return false;
    }
    ARRAY_PUSH(&index->types, type);
    return true;
}

static void note_type(struct type_index *index, Dwarf_Die *type, uint64_t scope_key)
{
    if (dwarf_hasattr(type, DW_AT_declaration))
        return;
    /* A nested class may be defined outside its scope. */
    Dwarf_Attribute attribute;
    Dwarf_Die declared;
    uint64_t key = dwarf_formref_die(dwarf_attr(type, DW_AT_specification, &attribute), &declared)
                       ? key_of(&declared)
                       : extend_key(scope_key, die_name(type));
    struct indexed_type entry = {.die = *type};
    if (may_be_reused(die_name(type))) {
        entry.fingerprint = die_fingerprint(type);
        add_type(index, key_in_module(key, dwarf_cu_getdwarf(type->cu)), entry);
    }
    if (add_type(index, key, entry) || !*die_name(type))
        note_base(index, type);
}

static void note_variable(const struct pass *pass, Dwarf_Die *variable)
{
    Dwarf_Attribute location, indexed;
    Dwarf_Block block;
    Dwarf_Op *steps;
    size_t count;
    /* libdw keeps each expression that it has parsed, so those of locals are turned away first. */
    if (dwarf_formblock(dwarf_attr(variable, DW_AT_location, &location), &block) != 0 ||
        !block.length || block.data[0] == DW_OP_fbreg ||
        dwarf_getlocation(&location, &steps, &count) != 0 || !count)
        return;
    Dwarf_Addr address = steps->number;
    if (count == 1 && steps->atom == DW_OP_addrx &&
        (dwarf_getlocation_attr(&location, steps, &indexed) || dwarf_formaddr(&indexed, &address)))
        return;
    if (count == 1 && (steps->atom == DW_OP_addr || steps->atom == DW_OP_addrx))
        address += pass->bias;
    else if (count == 2 && pass->is_program &&
             (steps[1].atom == DW_OP_form_tls_address ||
              steps[1].atom == DW_OP_GNU_push_tls_address))
        address |= ADDRESS_IS_THREAD_LOCAL;
    else
        return;
    struct type_index *index = pass->index;
    if (key_table_add(&index->variable_keys, &address, sizeof address) == index->variables.count)
        ARRAY_PUSH(&index->variables, *variable);
}

static void note_children(const struct pass *pass, Dwarf_Die *parent, uint64_t scope_key, int depth)
{
    Dwarf_Die die;
    if (depth > DWARF_MAX_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_variable)
            note_variable(pass, &die);
        else if (die_is_structure(&die))
            note_type(pass->index, &die, scope_key);
        if (is_named_scope(&die) && dwarf_haschildren(&die))
            note_children(pass, &die, key_inside(scope_key, &die), depth + 1);
        else if (tag == DW_TAG_lexical_block ||
                 (tag == DW_TAG_subprogram && !dwarf_hasattr(&die, DW_AT_declaration)))
            note_children(pass, &die, scope_key + 1, depth + 1); /* for its static variables */
    } while (dwarf_siblingof(&die, &die) == 0);
}

void type_index_add(struct type_index *index, Dwarf *dwarf, uint64_t bias, bool is_program)
{
    const struct pass pass = {index, bias, is_program};
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;) {
        if (unit.addr)
            note_children(&pass, &unit, 0, 0);
    }
}

void type_index_free(struct type_index *index)
{
    key_table_free(&index->type_keys);
    key_table_free(&index->variable_keys);
    key_table_free(&index->base_keys);
    free(index->types.items);
    free(index->variables.items);
}

/* Queries */

/* A module's own type comes first. A name that could mean either of two types finds none. */
static bool find_type(const struct type_index *index, uint64_t key, const Dwarf *dwarf,
                      Dwarf_Die *type)
{
    uint64_t own_key = key_in_module(key, dwarf);
    uint32_t number = key_table_find(&index->type_keys, &own_key, sizeof own_key);
    if (number == NO_INDEX)
        number = key_table_find(&index->type_keys, &key, sizeof key);
    if (number == NO_INDEX || index->types.items[number].is_ambiguous)
        return false;
    *type = index->types.items[number].die;
    return true;
}

bool type_index_find_class(const struct type_index *index, const char *name, const Dwarf *dwarf,
                           Dwarf_Die *type)
{
    /* Such a class cannot be another module's. */
    return (dwarf || !strstr(name, ANONYMOUS_SCOPE)) &&
           find_type(index, extend_key(0, name), dwarf, type);
}

bool type_index_find_variable(const struct type_index *index, uint64_t address, Dwarf_Die *type)
{
    uint32_t number = key_table_find(&index->variable_keys, &address, sizeof address);
    return number != NO_INDEX && die_type(&index->variables.items[number], type);
}

bool type_index_resolve(const struct type_index *index, Dwarf_Die *type)
{
    Dwarf_Attribute signature;
    if (dwarf_peel_type(type, type) != 0)
        return false;
    if (dwarf_attr(type, DW_AT_signature, &signature))
        return dwarf_formref_die(&signature, type);
    return !dwarf_hasattr(type, DW_AT_declaration) ||
           (*die_name(type) && find_type(index, key_of(type), dwarf_cu_getdwarf(type->cu), type));
}

bool type_index_is_base(const struct type_index *index, Dwarf_Die *type)
{
    const char *name = die_name(type);
    return *name && key_table_has(&index->base_keys, name);
}
