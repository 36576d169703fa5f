/* Reads the values of settings as people type them: in either letter case, with units, and the same
 * in every locale. Each parser leaves its result alone and returns false on bad text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct text {
    const char *start;
    size_t length;
};

/* A list ends with a NULL name. */
struct named_value {
    const char *name;
    int64_t value;
};

static inline char ascii_upper(char letter)
{
    return letter >= 'a' && letter <= 'z' ? (char)(letter - 'a' + 'A') : letter;
}

/* Without spaces, tabs and line ends at either end. */
struct text text_trim(struct text text);

/* The trimmed text up to the next comma, past which the list then moves. */
struct text text_next_item(const char **list);

/* FNV-1a: the same in every process. */
uint32_t text_hash(const char *text);

bool setting_value_choice(struct text text, const struct named_value *choices, int64_t *value);
bool setting_value_flag(struct text text, bool *flag);
bool setting_value_count(struct text text, int64_t *count);
bool setting_value_size(struct text text, int64_t *bytes);
bool setting_value_duration_ns(struct text text, int64_t *ns);
bool setting_value_decimal(struct text text, double *number);
/* KEY=VALUE, with neither empty. */
bool setting_value_label(struct text text, struct text *key, struct text *value);
/* A number, or a name with or without "SIG". */
bool setting_value_signal(struct text text, int64_t *number);
