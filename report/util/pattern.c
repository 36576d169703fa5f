#include "report/util/pattern.h"

#include "base/compiler.h"
#include "report/util/memory.h"
#include "report/util/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define ANY_CASE "(?i)"
#define PLAIN_GROUP "(?:"

/* Perl's classes, as members of a POSIX bracket expression. */
static const struct {
    const char *perl, *members;
} classes[] = {{"\\d", "0-9"}, {"\\s", "[:space:]"}, {"\\w", "[:alnum:]_"}};
#define LONGEST_CLASS "[[:alnum:]_]"

static const char *members_of_class_at(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        if (text_starts_with(text, classes[i].perl))
            return classes[i].members;
    return NULL;
}

/* How many bytes belong together, so that none but the first can open or close brackets. */
static size_t token_length(const char *text, bool in_brackets)
{
    if (text[0] == '\\' && text[1])
        return 2;
    if (*text != '[')
        return 1;
    if (in_brackets) {
        const char *end = text[1] == ':' ? strstr(text, ":]") : NULL;
        return end ? end + strlen(":]") - text : 1;
    }
    size_t length = text[1] == '^' ? strlen("[^") : 1;
    return length + (text[length] == ']');
}

static char *to_posix(const char *text)
{
    char *posix = checked_calloc(strlen(text) + 1, strlen(LONGEST_CLASS));
    bool in_brackets = false;
    for (char *end = posix; *text;) {
        const char *members = members_of_class_at(text);
        size_t length = token_length(text, in_brackets);
        if (members) {
            end += sprintf(end, in_brackets ? "%s" : "[%s]", members);
        } else if (!in_brackets && text_starts_with(text, PLAIN_GROUP)) {
            *end++ = '(';
            length = strlen(PLAIN_GROUP);
        } else {
            in_brackets = *text == '[' || (in_brackets && *text != ']');
            end = mempcpy(end, text, length);
        }
        text += length;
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

/* An empty bound stays as it is. */
static bool parse_bound(const char *text, double *bound, const struct unit **unit)
{
    char *suffix;
    if (!*text)
        return true;
    *bound = (double)strtoll(text, &suffix, 10);
    *unit = unit_find(suffix);
    return suffix != text && (*unit || !*suffix);
}

static bool parse_range(struct label_pattern *pattern, const char *text)
{
    char *low = checked_strdup(text), *high = low;
    strsep(&high, ":");
    const struct unit *low_unit = NULL, *high_unit = NULL;
    pattern->least = -INFINITY;
    pattern->most = INFINITY;
    bool ok = strpbrk(text, DIGITS) && parse_bound(low, &pattern->least, &low_unit) &&
              parse_bound(high ? high : low, &pattern->most, &high_unit);
    free(low);
    pattern->unit = low_unit ? low_unit : high_unit;
    if (!ok || !pattern->unit)
        return ok;
    high_unit = high_unit ? high_unit : low_unit;
    pattern->least *= pattern->unit->size;
    pattern->most *= high_unit->size;
    return pattern->unit->dimension == high_unit->dimension;
}

bool label_pattern_compile(struct label_pattern *pattern, const char *text, struct error *error)
{
    label_pattern_free(pattern);
    const char *equals = strchr(text, '='), *value = equals ? equals + 1 : text;
    if (equals)
        pattern->key = checked_format("%.*s", (int)(equals - text), text);
    pattern->is_range = parse_range(pattern, value);
    return pattern_compile(&pattern->value, value, error);
}

bool label_pattern_matches_number(const struct label_pattern *pattern, const char *key,
                                  int64_t number, const char *unit_name)
{
    if (!pattern->is_range)
        return label_pattern_matches(pattern, key, quantity_text(number, NULL, NULL).text);
    /* As in pprof, a key such as "bytes" stands in for a missing unit. */
    const struct unit *unit = unit_find(*unit_name ? unit_name : key);
    if ((pattern->key && strcmp(pattern->key, key) != 0) ||
        (pattern->unit && (unit ? unit->dimension != pattern->unit->dimension : !pattern->key)))
        return false;
    double amount = (double)number * (pattern->unit && unit ? unit->size : 1);
    return amount >= pattern->least && amount <= pattern->most;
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
