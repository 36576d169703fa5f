/* Regular expressions: POSIX extended ones, with Perl's and Go's \d, \s, \w, (?: and leading (?i).
 */
#pragma once

#include "report/util/error.h"
#include "report/util/quantity.h"

#include <regex.h>

/* All zeros is an unset pattern, which matches nothing. */
struct pattern {
    const char *text;
    regex_t regex;
};

/* Replaces what the pattern held; empty text unsets it. The text must outlive the pattern. */
bool pattern_compile(struct pattern *pattern, const char *text, struct error *error);
bool pattern_matches(const struct pattern *pattern, const char *text);
void pattern_free(struct pattern *pattern);

/* KEY=VALUE, or VALUE for any key. The value is a regular expression, or for numeric labels one of
 * pprof's ranges: 64kb, 64kb:, :64kb or 1kb:64kb. */
struct label_pattern {
    char *key;
    struct pattern value;
    bool is_range;
    double least, most;      /* In bytes or nanoseconds if there is a unit. */
    const struct unit *unit; /* NULL for bare numbers. */
};

bool label_pattern_compile(struct label_pattern *pattern, const char *text, struct error *error);
bool label_pattern_matches(const struct label_pattern *pattern, const char *key, const char *value);
bool label_pattern_matches_number(const struct label_pattern *pattern, const char *key,
                                  int64_t number, const char *unit_name);
void label_pattern_free(struct label_pattern *pattern);
