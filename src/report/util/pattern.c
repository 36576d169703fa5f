#include "report/util/pattern.h"

#include "report/util/memory.h"
#include "report/util/text.h"

#include <stdlib.h>
#include <string.h>

#define ANY_CASE "(?i)"
#define PLAIN_GROUP "(?:"
#define DIGIT "\\d"

static char *to_posix(const char *text)
{
    char *posix = checked_calloc(strlen(text) + 1, strlen("[0-9]"));
    bool in_brackets = false;
    for (char *end = posix; *text;) {
        if (text_starts_with(text, DIGIT)) {
            end = stpcpy(end, in_brackets ? "0-9" : "[0-9]");
            text += strlen(DIGIT);
        } else if (text_starts_with(text, PLAIN_GROUP)) {
            *end++ = '(';
            text += strlen(PLAIN_GROUP);
        } else if (text[0] == '\\' && text[1]) {
            end = mempcpy(end, text, 2);
            text += 2;
        } else {
            in_brackets = *text == '[' || (in_brackets && *text != ']');
            *end++ = *text++;
        }
    }
    return posix;
}

bool pattern_compile(struct pattern *pattern, const char *text, struct error *error)
{
    pattern_free(pattern);
    if (!*text)
        return true;
    bool any_case = text_starts_with(text, ANY_CASE);
    char *posix = to_posix(any_case ? text + strlen(ANY_CASE) : text);
    int status =
        regcomp(&pattern->regex, posix, REG_EXTENDED | REG_NOSUB | (any_case ? REG_ICASE : 0));
    free(posix);
    if (status) {
        regerror(status, &pattern->regex, error->message, sizeof(error->message));
        error_name_subject(error, "bad regular expression");
        return false;
    }
    pattern->text = text;
    return true;
}

bool pattern_matches(const struct pattern *pattern, const char *text)
{
    return pattern->text && regexec(&pattern->regex, text, 0, NULL, 0) == 0;
}

void pattern_free(struct pattern *pattern)
{
    if (pattern->text)
        regfree(&pattern->regex);
    pattern->text = NULL;
}

bool label_pattern_compile(struct label_pattern *pattern, const char *text, struct error *error)
{
    label_pattern_free(pattern);
    const char *equals = strchr(text, '=');
    if (equals)
        pattern->key = checked_format("%.*s", (int)(equals - text), text);
    return pattern_compile(&pattern->value, equals ? equals + 1 : text, error);
}

bool label_pattern_matches(const struct label_pattern *pattern, const char *key, const char *value)
{
    return (!pattern->key || strcmp(pattern->key, key) == 0) &&
           pattern_matches(&pattern->value, value);
}

void label_pattern_free(struct label_pattern *pattern)
{
    pattern_free(&pattern->value);
    free(pattern->key);
    pattern->key = NULL;
}
