/* Cuts demangled names down to their scopes, in place. Any text is safe to pass. */
#pragma once

#include <stdbool.h>

/* Whether the byte may stand in an identifier. */
bool is_word_letter(char letter);

/* Tells demangled C++ from the names of Go, Java and Python, which have brackets too. */
bool looks_like_cxx_name(const char *name);

/* Drops the return type, parameters, qualifiers and ABI tags, and perhaps template arguments. */
void shorten_cxx_name(char *name, bool keep_templates);

/* Drops generic arguments, but keeps the brackets of <Type as Trait>::method. */
void shorten_rust_name(char *name);
