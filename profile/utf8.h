/* Tells valid UTF-8 from other bytes. Safe anywhere. */
#pragma once

#include <stddef.h>

/* U+FFFD, which stands for a byte that is no part of a character. */
#define UTF8_REPLACEMENT "\xef\xbf\xbd"

/* How many bytes at the start of the text are whole, valid characters. */
size_t utf8_valid_bytes(const char *text);
