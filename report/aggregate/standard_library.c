#include "report/aggregate/standard_library.h"

#include "report/symbolize/name.h"
#include "report/util/text.h"

#include <string.h>

/* A C++ compiler may lie anywhere, and clang reaches gcc's headers through "..". */
bool standard_library_has_source(const char *path)
{
    const char *headers = strstr(path, "/include/");
    return (headers && strstr(headers, "/c++/")) || text_starts_with(path, "/rustc/") ||
           text_starts_with(path, "/rust/deps/") || text_starts_with(path, "/usr/src/rustc-");
}

static bool is_in_rust_library(const char *path)
{
    return text_starts_with(path, "std::") || text_starts_with(path, "alloc::") ||
           text_starts_with(path, "core::") || text_starts_with(path, "hashbrown::");
}

/* A method is <TYPE>::name or <TYPE as TRAIT>::name. It is the program's if either part is. */
static bool is_rust_library_name(const char *name)
{
    if (*name != '<')
        return is_in_rust_library(name);
    const char *type = name + 1, *trait = NULL;
    for (const char *at = type; (at = strstr(at, " as "));)
        trait = at += strlen(" as ");
    type += *type == '&';
    type += text_starts_with(type, "mut ") ? strlen("mut ") : 0;
    /* A type without a path is built in or generic. */
    const char *colon = strchrnul(type, ':');
    bool has_no_path = trait ? colon > trait : *colon && colon[-1] == '>';
    return (has_no_path || is_in_rust_library(type)) && (!trait || is_in_rust_library(trait));
}

/* A C++ program may well have a namespace called core. */
static bool may_be_rust(const struct function *function)
{
    return *function->file ? text_ends_with(function->file, ".rs")
                           : !name_is_cxx_symbol(function->system_name);
}

bool standard_library_has_name(const struct function *function)
{
    const char *name = function->name;
    return text_starts_with(name, "std::") || text_starts_with(name, "__gnu_cxx::") ||
           text_starts_with(name, "__cxxabiv1::") ||
           (is_rust_library_name(name) && (*name == '<' || may_be_rust(function)));
}
