#include "report/util/text.h"

#include "report/util/memory.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

const char *path_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_within(const char *folder, const char *path)
{
    if (!*folder || *path == '/')
        return checked_strdup(path);
    return checked_format("%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", path);
}

/* The bytes of the first character, or 0 if it must be escaped. Output is UTF-8 in any locale. */
static size_t printable_length(const char *text)
{
    if (*text >= ' ' && *text <= '~')
        return 1;

    static _Thread_local locale_t utf8;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t previous = uselocale(utf8);
    wchar_t character;
    size_t available = strnlen(text, MB_CUR_MAX);
    size_t length = mbrtowc(&character, text, available, &(mbstate_t){0});
    bool printable = length <= available && iswprint(character);
    uselocale(previous);
    return printable ? length : 0;
}

char *text_printable(const char *text)
{
    char *copy = checked_calloc(strlen(text) + 1, strlen("\\xNN"));
    for (char *end = copy; *text;) {
        size_t length = printable_length(text);
        if (length) {
            end = mempcpy(end, text, length);
            text += length;
        } else {
            end += sprintf(end, "\\x%02x", (unsigned char)*text++);
        }
    }
    return copy;
}

void text_print(FILE *out, const char *text)
{
    char *printable = text_printable(text);
    fputs(printable, out);
    free(printable);
}

char *text_shell_word(const char *text)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
                                "_-+.,/:@%";
    if (*text && !text[strspn(text, plain)])
        return checked_strdup(text);
    static const char escaped_quote[] = "'\\''";
    char *word = checked_calloc(strlen(text) + 1, sizeof(escaped_quote)), *end = word;
    *end++ = '\'';
    for (; *text; text++)
        end = *text == '\'' ? stpcpy(end, escaped_quote) : mempcpy(end, text, 1);
    *end = '\'';
    return word;
}

char *text_list(const char *const *items, size_t shown, size_t count)
{
    char *text = checked_strdup(count ? items[0] : "");
    for (size_t i = 1; i < count && i <= shown; i++) {
        char *longer = i < shown ? checked_format("%s, %s", text, items[i])
                                 : checked_format("%s and %zu more", text, count - i);
        free(text);
        text = longer;
    }
    return text;
}

void short_list_add(struct short_list *list, const char *item)
{
    if (list->count < SHORT_LIST_ITEMS)
        list->items[list->count] = item;
    list->count++;
}

char *short_list_text(const struct short_list *list)
{
    return text_list(list->items, SHORT_LIST_ITEMS, list->count);
}
