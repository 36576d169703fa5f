#include "heapdump/leaks/patterns.h"

#include "base/setting_value.h"

#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Names have the sign too, as in {lambda()#1}, but never after a blank. */
static struct text without_comment(struct text line)
{
    for (size_t i = 0; i < line.length; i++) {
        if (line.start[i] == '#' && (!i || line.start[i - 1] == ' ' || line.start[i - 1] == '\t'))
            return (struct text){line.start, i};
    }
    return line;
}

/* False for a line that makes no sense. */
static bool parse_line(struct text line, struct own_array *list)
{
    static const struct named_value kinds[] = {{"leak", 1}, {NULL, 0}};
    if (!line.length)
        return true;
    const char *colon = memchr(line.start, ':', line.length);
    if (!colon || memchr(line.start, '\0', line.length))
        return false;
    struct text kind = {line.start, colon - line.start};
    struct text pattern = text_trim((struct text){colon + 1, line.length - kind.length - 1});
    int64_t unused = 0;
    if (!setting_value_choice(text_trim(kind), kinds, &unused) || !pattern.length)
        return false;
    char *copy = own_array_extend(list, pattern.length + 1);
    if (copy)
        memcpy(copy, pattern.start, pattern.length);
    return copy != NULL;
}

/* Takes a line that ends in LF, CRLF or CR, and moves past that. */
static struct text take_line(const char *text, size_t bytes, size_t *at)
{
    struct text line = {text + *at, 0};
    for (; *at < bytes && text[*at] != '\n' && text[*at] != '\r'; ++*at)
        line.length++;
    *at += *at + 1 < bytes && text[*at] == '\r' && text[*at + 1] == '\n' ? 2 : 1;
    return line;
}

size_t leak_patterns_parse(const char *text, size_t bytes, struct own_array *list)
{
    const size_t mark_bytes = strlen(BYTE_ORDER_MARK);
    size_t at = bytes >= mark_bytes && !memcmp(text, BYTE_ORDER_MARK, mark_bytes) ? mark_bytes : 0;
    size_t first_bad_line = 0;
    for (size_t number = 1; at < bytes; number++) {
        if (!parse_line(text_trim(without_comment(take_line(text, bytes, &at))), list) &&
            !first_bad_line)
            first_bad_line = number;
    }
    return first_bad_line;
}

/* Each piece between two stars takes its first occurrence, which leaves the most for the rest. */
bool leak_pattern_matches(const char *pattern, const char *text)
{
    bool is_at_start = *pattern == '^';
    pattern += is_at_start;
    size_t left = strlen(text);
    for (;; is_at_start = false) {
        size_t length = strcspn(pattern, "*");
        bool is_last = pattern[length] == '\0';
        if (is_last && length && pattern[length - 1] == '$') {
            length--;
            return (is_at_start ? left == length : left >= length) &&
                   !memcmp(text + left - length, pattern, length);
        }
        const char *found = memmem(text, left, pattern, length);
        if (!found || (is_at_start && found != text))
            return false;
        if (is_last)
            return true;
        left -= (size_t)(found - text) + length;
        text = found + length;
        pattern += length + 1;
    }
}

bool leak_patterns_match(const struct own_array *list, const char *text)
{
    for (size_t at = 0; text && *text && at < list->bytes; at += strlen(list->data + at) + 1) {
        if (leak_pattern_matches(list->data + at, text))
            return true;
    }
    return false;
}
