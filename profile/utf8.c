#include "profile/utf8.h"

#include "base/compiler.h"

#include <stdint.h>

enum { FIRST_CONTINUATION = 0x80, LAST_CONTINUATION = 0xbf };

/* The limits on the second byte rule out overlong forms, surrogates and all beyond U+10FFFF. */
static const struct form {
    uint8_t first_min, first_max, second_min, second_max, bytes;
} forms[] = {
    {0xc2, 0xdf, 0x80, 0xbf, 2}, {0xe0, 0xe0, 0xa0, 0xbf, 3}, {0xe1, 0xec, 0x80, 0xbf, 3},
    {0xed, 0xed, 0x80, 0x9f, 3}, {0xee, 0xef, 0x80, 0xbf, 3}, {0xf0, 0xf0, 0x90, 0xbf, 4},
    {0xf1, 0xf3, 0x80, 0xbf, 4}, {0xf4, 0xf4, 0x80, 0x8f, 4},
};

/* 0 at the end of the text, and where no character starts. */
static size_t character_bytes(const uint8_t *at)
{
    if (at[0] < FIRST_CONTINUATION)
        return at[0] != '\0';
    for (const struct form *form = forms; form < forms + COUNT_OF(forms); form++) {
        if (at[0] < form->first_min || at[0] > form->first_max || at[1] < form->second_min ||
            at[1] > form->second_max)
            continue;
        for (size_t i = 2; i < form->bytes; i++) {
            if (at[i] < FIRST_CONTINUATION || at[i] > LAST_CONTINUATION)
                return 0;
        }
        return form->bytes;
    }
    return 0;
}

size_t utf8_valid_bytes(const char *text)
{
    size_t valid = 0;
    for (size_t bytes; (bytes = character_bytes((const uint8_t *)text + valid));)
        valid += bytes;
    return valid;
}
