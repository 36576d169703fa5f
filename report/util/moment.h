/* Points in time, in nanoseconds since 1970, as users type and read them. */
#pragma once

#include "report/util/error.h"
#include "report/util/quantity.h"

struct time_span {
    int64_t since_ns, until_ns;
};

/* Takes a time ago ("10m", "1h30m"), a time of today ("14:05"), or a date with or without a time
 * ("2031-05-17 14:05:30"). Times are local unless an offset, Z or UTC follows. */
bool moment_parse(const char *text, int64_t *moment_ns, struct error *error);

/* Takes "90s" or "1h30m". The result is at least 1. */
bool moment_parse_duration(const char *text, int64_t *duration_ns, struct error *error);

/* In local time, with its offset; moment_parse reads it back. */
struct short_text moment_text(int64_t moment_ns);

/* For deadlines: it counts from no date, and never goes back. */
int64_t moment_monotonic_ns(void);
