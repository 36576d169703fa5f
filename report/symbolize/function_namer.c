#include "report/symbolize/function_namer.h"

#include "report/symbolize/name.h"
#include "report/symbolize/scopes.h"
#include "report/util/text.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#define GCC_CLOSURE_NAME "<lambda>"

enum { MAX_REFERENCE_HOPS = 16, MAX_SCOPE_DEPTH = 64 };

/* What has been learnt about an entry. */
struct entry_facts {
    const char *name;
    bool children_listed;
    size_t first_child, child_count;
};

/* The pointer lasts until the next call. */
static struct entry_facts *facts_of(struct function_namer *namer, const Dwarf_Die *die)
{
    uint32_t number = key_table_add(&namer->entries, &die->addr, sizeof(die->addr));
    if (number == namer->facts.count)
        ARRAY_PUSH(&namer->facts, (struct entry_facts){0});
    return &namer->facts.items[number];
}

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *linkage_name(Dwarf_Die *die)
{
    const char *name = text_attribute(die, DW_AT_linkage_name);
    return name ? name : text_attribute(die, DW_AT_MIPS_linkage_name);
}

static bool follow(Dwarf_Die *die, unsigned reference)
{
    Dwarf_Attribute attribute;
    Dwarf_Die target;
    if (!dwarf_formref_die(dwarf_attr(die, reference, &attribute), &target))
        return false;
    *die = target;
    return true;
}

/* The entry that stands inside the function's or type's scope. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
    for (unsigned hops = 0; hops < MAX_REFERENCE_HOPS; hops++) {
        if (!follow(&die, DW_AT_abstract_origin) && !follow(&die, DW_AT_specification))
            break;
    }
    return die;
}

static const struct entry_facts *list_children(struct function_namer *namer, Dwarf_Die *parent)
{
    struct entry_facts *facts = facts_of(namer, parent);
    if (facts->children_listed)
        return facts;
    facts->children_listed = true;
    facts->first_child = namer->children.count;
    Dwarf_Die child;
    for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child))
        ARRAY_PUSH(&namer->children, child.addr);
    facts->child_count = namer->children.count - facts->first_child;
    return facts;
}

/* The child that is the target or contains it: the last that starts at or before it. */
static bool child_towards(struct function_namer *namer, Dwarf_Die *parent, const Dwarf_Die *target,
                          Dwarf_Die *child)
{
    const struct entry_facts *facts = list_children(namer, parent);
    size_t low = facts->first_child, high = low + facts->child_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (namer->children.items[middle] <= target->addr)
            low = middle + 1;
        else
            high = middle;
    }
    return low > facts->first_child &&
           dwarf_die_addr_die(dwarf_cu_getdwarf(parent->cu), namer->children.items[low - 1], child);
}

/* Finds the namespace, type or function around the entry. DWARF has no links upwards. */
static bool find_owner(struct function_namer *namer, Dwarf_Die *die, Dwarf_Die *owner)
{
    bool found = false;
    Dwarf_Die parent, child;
    if (!dwarf_diecu(die, &parent, NULL, NULL))
        return false;
    for (unsigned depth = 0; depth < DWARF_MAX_NESTING; depth++, parent = child) {
        if (!child_towards(namer, &parent, die, &child) || child.addr == die->addr)
            break;
        if (dwarf_tag(&child) != DW_TAG_lexical_block) {
            *owner = child;
            found = true;
        }
    }
    return found;
}

/* A lambda's type has no name, and gcc makes up its call operator. */
static bool is_closure_type(Dwarf_Die *die)
{
    int tag = dwarf_tag(die);
    if ((tag != DW_TAG_structure_type && tag != DW_TAG_class_type) || dwarf_diename(die))
        return false;
    Dwarf_Die member;
    for (int end = dwarf_child(die, &member); !end; end = dwarf_siblingof(&member, &member)) {
        const char *name = dwarf_diename(&member);
        if (name && (text_starts_with(name, "operator()") || strstr(name, GCC_CLOSURE_NAME)))
            return true;
    }
    return false;
}

static unsigned count_closures_before(Dwarf_Die *parent, const Dwarf_Die *closure, unsigned depth)
{
    unsigned count = 0;
    Dwarf_Die die;
    for (int end = dwarf_child(parent, &die); !end && die.addr < closure->addr;
         end = dwarf_siblingof(&die, &die)) {
        if (dwarf_tag(&die) == DW_TAG_lexical_block && depth < MAX_SCOPE_DEPTH)
            count += count_closures_before(&die, closure, depth + 1);
        else
            count += is_closure_type(&die);
    }
    return count;
}

static char *unqualified_name(Dwarf_Die *die, Dwarf_Die *owner)
{
    const char *name = dwarf_diename(die);
    /* A closure's constructor or destructor, which must not look like template arguments. */
    if (name && strcmp(name + (*name == '~'), GCC_CLOSURE_NAME) == 0)
        return checked_strdup(*name == '~' ? "~{lambda}" : "{lambda}");
    if (name)
        return checked_strdup(name);
    if (dwarf_tag(die) == DW_TAG_namespace)
        return checked_strdup("(anonymous namespace)");
    if (!is_closure_type(die))
        return checked_strdup("{unnamed type}");
    return checked_format("{lambda#%u}", 1 + (owner ? count_closures_before(owner, die, 0) : 0));
}

static char *qualified_name(struct function_namer *namer, Dwarf_Die *entry, unsigned depth)
{
    const char *linkage = dwarf_tag(entry) == DW_TAG_subprogram ? linkage_name(entry) : NULL;
    if (linkage)
        return name_display(linkage, NAME_TEMPLATES);
    Dwarf_Die die = declaration_of(*entry), owner;
    if (depth > MAX_SCOPE_DEPTH || !find_owner(namer, &die, &owner))
        return unqualified_name(&die, NULL);
    char *scope = qualified_name(namer, &owner, depth + 1);
    char *name = unqualified_name(&die, &owner);
    char *whole = checked_format("%s::%s", scope, name);
    free(name);
    free(scope);
    return whole;
}

/* Whether the function's symbol is its bare name: in C, or in C++ with extern "C". */
static bool has_c_linkage(Dwarf_Die *declaration)
{
    Dwarf_Die unit;
    if (dwarf_hasattr(declaration, DW_AT_external) || !dwarf_diecu(declaration, &unit, NULL, NULL))
        return true;
    int language = dwarf_srclang(&unit);
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

static const char *keep(struct function_namer *namer, const char *name)
{
    return arena_copy(namer->arena, name, strlen(name));
}

static const char *find_name(struct function_namer *namer, Dwarf_Die *die)
{
    const char *name = linkage_name(die);
    if (name)
        return keep(namer, name);
    name = dwarf_diename(die);
    if (!name)
        return NULL;
    Dwarf_Die declaration = declaration_of(*die);
    if (has_c_linkage(&declaration))
        return keep(namer, name);
    char *qualified = qualified_name(namer, die, 0);
    name = keep(namer, qualified);
    free(qualified);
    return name;
}

const char *function_namer_name(struct function_namer *namer, Dwarf_Die *die)
{
    /* The many inlined copies of a function share one origin. */
    Dwarf_Die origin = *die;
    if (dwarf_tag(die) == DW_TAG_inlined_subroutine)
        follow(&origin, DW_AT_abstract_origin);
    const char *name = facts_of(namer, &origin)->name;
    if (!name) {
        name = find_name(namer, &origin);
        facts_of(namer, &origin)->name = name;
    }
    return name;
}

void function_namer_free(struct function_namer *namer)
{
    key_table_free(&namer->entries);
    free(namer->facts.items);
    free(namer->children.items);
}
