/* Suppression patterns in LeakSanitizer's form. No malloc and no lock. */
#pragma once

#include "base/own_array.h"

/* Appends the pattern of each `leak:PATTERN` line to the list, with a zero after it. Returns 0, or
 * the number of the first line that is no pattern, comment or blank; the others still count. */
size_t leak_patterns_parse(const char *text, size_t bytes, struct own_array *list);

/* A pattern matches anywhere in the text, unless it starts with ^ or ends with $. In between, *
 * stands for any run of characters. */
bool leak_pattern_matches(const char *pattern, const char *text);

/* The text may be NULL. */
bool leak_patterns_match(const struct own_array *list, const char *text);
