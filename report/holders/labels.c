#include "report/holders/labels.h"

#include "base/compiler.h"
#include "base/numbers.h"
#include "report/symbolize/name.h"
#include "report/symbolize/shorten.h"
#include "report/util/quantity.h"
#include "report/util/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE_STEP_BYTES = 16, MAX_EXACT_BYTES = 256, MAX_CLASS_BYTES = 60 };

uint64_t label_rounded_size(uint64_t bytes)
{
    if (bytes <= MAX_EXACT_BYTES)
        return bytes <= SIZE_STEP_BYTES / 2 ? SIZE_STEP_BYTES / 2
                                            : align_up(bytes, SIZE_STEP_BYTES);
    return UINT64_C(2) << log2_floor(bytes - 1);
}

char *label_of_size(uint64_t rounded_bytes)
{
    if (rounded_bytes <= MAX_EXACT_BYTES)
        return checked_format("[%" PRIu64 "-byte blocks]", rounded_bytes);
    return checked_format("[blocks of up to %s]",
                          quantity_text((int64_t)rounded_bytes, unit_find("bytes"), NULL).text);
}

static char *code_name(struct modules *modules, uint64_t address)
{
    const char *symbol = modules_function_at(modules, address);
    const struct process_module *module = modules_find(modules, address);
    if (symbol)
        return name_display(symbol, NAME_SHORT);
    if (!module)
        return checked_strdup("generated code");
    return checked_format("%s+0x%" PRIx64, path_base_name(module->identity.path),
                          address - module->bias);
}

static bool only_allocates(const char *name)
{
    static const char *const starts[] = {"std::", "__gnu_cxx::", "operator new",
                                         "alloc::", "core::"};
    static const char *const parts[] = {"malloc", "calloc",  "realloc",
                                        "strdup", "strndup", "memalign"};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (text_starts_with(name, starts[i]))
            return true;
    }
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (strcasestr(name, parts[i]))
            return true;
    }
    return false;
}

char *label_of_site(struct modules *modules, const uint64_t *addresses, size_t count)
{
    char *name = NULL;
    for (size_t i = 0; i < count && (!name || only_allocates(name)); i++) {
        free(name);
        name = code_name(modules, addresses[i]);
    }
    char *label = name ? checked_format("[allocated by %s]", name) : NULL;
    free(name);
    return label;
}

char *label_of_python_site(const char *function, const char *file, uint64_t line)
{
    return line ? checked_format("[allocated by %s %s:%" PRIu64 "]", function, path_base_name(file),
                                 line)
                : checked_format("[allocated by %s]", function);
}

char *label_of_frame(struct modules *modules, uint64_t pc)
{
    char *name = code_name(modules, pc), *label = checked_format("[stack of %s]", name);
    free(name);
    return label;
}

char *label_demangled_class(const char *mangled)
{
    static const char prefix[] = "typeinfo name for ";
    char *symbol = checked_format("_ZTS%s", mangled), *name = name_display(symbol, NAME_FULL);
    char *result = checked_strdup(text_starts_with(name, prefix) ? name + strlen(prefix) : mangled);
    free(name);
    free(symbol);
    return result;
}

uint64_t label_unwrap_class(char *name)
{
    static const struct {
        const char *start;
        uint64_t header_bytes;
    } wrappers[] = {{"std::_Sp_counted_ptr_inplace<", 16}, {"std::__1::__shared_ptr_emplace<", 24}};
    for (size_t i = 0; i < COUNT_OF(wrappers); i++) {
        if (!text_starts_with(name, wrappers[i].start))
            continue;
        char *start = name + strlen(wrappers[i].start), *end = start;
        for (int depth = 0; *end && (depth || *end != ','); end++)
            depth += (*end == '<' || *end == '(') - (*end == '>' || *end == ')');
        *end = '\0';
        memmove(name, start, end + 1 - start);
        return wrappers[i].header_bytes;
    }
    return 0;
}

char *label_of_class(const char *name)
{
    char *label = checked_strdup(name);
    if (strlen(label) > MAX_CLASS_BYTES)
        shorten_cxx_name(label, false);
    return label;
}

bool label_class_is_internal(const char *name)
{
    const char *private_part = strstr(name, "::_");
    return text_starts_with(name, "std::") && private_part && private_part < strchrnul(name, '<') &&
           (!text_starts_with(name, "std::__cxx11::") &&
            (!text_starts_with(name, "std::__1::") || text_starts_with(name, "std::__1::_")));
}
