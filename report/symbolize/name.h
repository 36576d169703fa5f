/* Turns a symbol into the name that reports show and compare. Safe from any thread. */
#pragma once

#include <stdbool.h>

enum name_style {
    NAME_SHORT,     /* std::vector::push_back */
    NAME_TEMPLATES, /* std::vector<int, std::allocator<int> >::push_back */
    NAME_FULL,      /* std::vector<int, std::allocator<int> >::push_back(int const&) */
    NAME_RAW,       /* The symbol as it is */
};

/* Takes C, C++ and Rust symbols, and C++ names that are already demangled. Other languages' names
 * pass unchanged. A compiler's clones (f.cold, f.isra.0) get their original's name, and symbol
 * versions are dropped. The caller frees the result. */
char *name_display(const char *symbol, enum name_style style);

/* Whether it is mangled, and not by Rust, whose older symbols are valid C++ too. */
bool name_is_cxx_symbol(const char *symbol);
