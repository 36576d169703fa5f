/* Writes JSON that may stand inside a script element. */
#pragma once

#include <stdio.h>

void json_string(FILE *out, const char *text);
/* Writes `,"key":"text"`. */
void json_text_member(FILE *out, const char *key, const char *text);

/* What stands before the item with this index. */
static inline const char *json_separator(size_t index)
{
    return index > 0 ? "," : "";
}
