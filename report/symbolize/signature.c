#include "report/symbolize/signature.h"

#include <dwarf.h>
#include <stdbool.h>

/* Without typedefs and qualifiers. Returns false for void. */
static bool type_of(Dwarf_Die *die, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type) &&
           dwarf_peel_type(type, type) == 0;
}

static bool is_size(Dwarf_Die *parameter)
{
    Dwarf_Die type;
    return dwarf_tag(parameter) == DW_TAG_formal_parameter && type_of(parameter, &type) &&
           dwarf_tag(&type) == DW_TAG_base_type && dwarf_bytesize(&type) >= (int)sizeof(int);
}

/* With line tables alone, no function has a type. */
static bool is_described(Dwarf_Die *function)
{
    Dwarf_Die child;
    return dwarf_hasattr_integrate(function, DW_AT_prototyped) ||
           (dwarf_child(function, &child) == 0 && dwarf_tag(&child) == DW_TAG_formal_parameter);
}

enum signature signature_of(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Die origin, type, child;
    if (!dwarf_formref_die(dwarf_attr(function, DW_AT_abstract_origin, &attribute), &origin))
        origin = *function;
    if (!dwarf_hasattr_integrate(&origin, DW_AT_type) && is_described(&origin))
        return SIGNATURE_VOID;
    if (!type_of(&origin, &type) || dwarf_tag(&type) != DW_TAG_pointer_type)
        return SIGNATURE_OTHER;
    if (type_of(&type, &type))
        return dwarf_bytesize(&type) == 1 ? SIGNATURE_RAW_MEMORY : SIGNATURE_OTHER;
    for (bool more = dwarf_child(&origin, &child) == 0; more;
         more = dwarf_siblingof(&child, &child) == 0)
        if (is_size(&child))
            return SIGNATURE_MALLOC;
    return SIGNATURE_RAW_MEMORY;
}
