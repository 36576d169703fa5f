/* Small helpers for strings, and the escaping of text that came from users. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#define DIGITS "0123456789"

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* What follows the last slash. */
const char *path_base_name(const char *path);

/* The path as seen from the folder, which may be empty. The caller frees it. */
char *path_within(const char *folder, const char *path);

/* A copy that is one line of valid UTF-8 and cannot steer a terminal: control characters and
 * invalid bytes become \xNN. The caller frees it. */
char *text_printable(const char *text);
void text_print(FILE *out, const char *text);

/* The text as one word for a shell, quoted if need be. The caller frees it. */
char *text_shell_word(const char *text);

/* Gives "a, b, c, d and 3 more", from at most `shown` of `count` items. The caller frees it. */
char *text_list(const char *const *items, size_t shown, size_t count);

/* Gathers the first items for text_list, without copying them. All zeros is an empty one. */
enum { SHORT_LIST_ITEMS = 4 };
struct short_list {
    const char *items[SHORT_LIST_ITEMS];
    size_t count;
};

void short_list_add(struct short_list *list, const char *item);
/* The caller frees it. */
char *short_list_text(const struct short_list *list);
