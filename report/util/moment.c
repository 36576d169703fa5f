#include "report/util/moment.h"

#include "base/compiler.h"
#include "base/numbers.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MINUTE_SECONDS = 60, HOUR_SECONDS = 60 * MINUTE_SECONDS, DAY_SECONDS = 24 * HOUR_SECONDS };
#define LATEST_SECOND (INT64_MAX / NS_PER_SECOND)

/* A name comes before those that it starts with. */
static const struct {
    const char *name;
    double seconds;
} time_units[] = {
    {"ms", 0.001}, {"min", MINUTE_SECONDS}, {"m", MINUTE_SECONDS},
    {"s", 1},      {"h", HOUR_SECONDS},     {"d", DAY_SECONDS},
};

static const char *const layouts[] = {
    "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M",
    "%Y-%m-%d",          "%H:%M:%S",          "%H:%M",
};

static bool take_time_unit(const char **cursor, double *seconds)
{
    *cursor += strspn(*cursor, " ");
    for (size_t i = 0; i < COUNT_OF(time_units); i++) {
        size_t length = strlen(time_units[i].name);
        if (strncasecmp(*cursor, time_units[i].name, length) == 0) {
            *cursor += length + strspn(*cursor + length, " ");
            *seconds = time_units[i].seconds;
            return true;
        }
    }
    return false;
}

static bool parse_age(const char *text, double *seconds)
{
    *seconds = 0;
    do {
        char *end;
        double count = strtod(text, &end), unit_seconds;
        if (!isdigit((unsigned char)*text))
            return false;
        text = end;
        if (!take_time_unit(&text, &unit_seconds))
            return false;
        *seconds += count * unit_seconds;
    } while (*text);
    return true;
}

static bool parse_calendar_time(const char *text, const char *layout, time_t now, time_t *second)
{
    struct tm fields;
    localtime_r(&now, &fields);
    fields.tm_hour = fields.tm_min = fields.tm_sec = 0;
    fields.tm_isdst = -1;
    const char *rest = strptime(text, layout, &fields);
    if (!rest)
        return false;
    rest += strspn(rest, " ");
    if (!*rest) {
        *second = mktime(&fields);
        return true;
    }
    struct tm zone = {0};
    rest = strcasecmp(rest, "UTC") == 0 ? "" : strptime(rest, "%z", &zone);
    *second = timegm(&fields) - zone.tm_gmtoff;
    return rest && !*rest;
}

bool moment_parse(const char *text, int64_t *moment_ns, struct error *error)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    double age_seconds;
    if (parse_age(text, &age_seconds) && age_seconds < (double)now.tv_sec) {
        *moment_ns =
            now.tv_sec * NS_PER_SECOND + now.tv_nsec - (int64_t)(age_seconds * NS_PER_SECOND);
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        time_t second;
        if (parse_calendar_time(text, layouts[i], now.tv_sec, &second) && second > 0 &&
            second < LATEST_SECOND) {
            *moment_ns = second * NS_PER_SECOND;
            return true;
        }
    }
    return FAIL(error, "expected a time ago such as 90s, 10m or 2h, or HH:MM[:SS], or YYYY-MM-DD "
                       "[HH:MM[:SS]]");
}

bool moment_parse_duration(const char *text, int64_t *duration_ns, struct error *error)
{
    double seconds;
    if (!parse_age(text, &seconds) || seconds >= (double)LATEST_SECOND ||
        (*duration_ns = (int64_t)(seconds * NS_PER_SECOND)) <= 0)
        return FAIL(error, "expected a length of time above 0, such as 500ms, 90s, 10m or 2h");
    return true;
}

struct short_text moment_text(int64_t moment_ns)
{
    struct short_text result = {""};
    time_t second = moment_ns / NS_PER_SECOND;
    struct tm fields;
    if (localtime_r(&second, &fields))
        strftime(result.text, sizeof(result.text), "%Y-%m-%d %H:%M:%S %z", &fields);
    return result;
}

int64_t moment_monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}
