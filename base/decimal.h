/* Writes a number where snprintf would need more stack than there may be. Safe anywhere. */
#pragma once

#include <string.h>

enum { DECIMAL_BYTES = sizeof "4294967295" };

/* Like stpcpy, it returns the end, where it has put a zero byte. */
static inline char *decimal_append(char *text, unsigned number)
{
    enum { BASE = 10 };
    char digits[DECIMAL_BYTES] = "", *first = digits + sizeof digits - 1;
    do
        *--first = (char)('0' + number % BASE);
    while (number /= BASE);
    return stpcpy(text, first);
}
