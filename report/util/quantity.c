#include "report/util/quantity.h"

#include "base/compiler.h"
#include "base/numbers.h"
#include "report/util/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define SECONDS_PER_HOUR 3600

/* Ascending within each dimension. */
static const struct unit units[] = {
    {"B", " byte bytes ", DIMENSION_BYTES, 1},
    {"kB", " k kib kilobyte kilobytes ", DIMENSION_BYTES, KIB},
    {"MB", " m mib megabyte megabytes ", DIMENSION_BYTES, MIB},
    {"GB", " g gib gigabyte gigabytes ", DIMENSION_BYTES, GIB},
    {"TB", " t tib terabyte terabytes ", DIMENSION_BYTES, (double)(KIB *GIB)},
    {"ns", " nanosecond nanoseconds ", DIMENSION_TIME, 1},
    {"us", " microsecond microseconds ", DIMENSION_TIME, NS_PER_US},
    {"ms", " millisecond milliseconds ", DIMENSION_TIME, NS_PER_MS},
    {"s", " sec second seconds ", DIMENSION_TIME, NS_PER_SECOND},
    {"hrs", " h hr hour hours ", DIMENSION_TIME, (double)(SECONDS_PER_HOUR *NS_PER_SECOND)},
};

const struct unit *unit_find(const char *name)
{
    struct short_text word;
    snprintf(word.text, sizeof(word.text), " %s ", name);
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcasecmp(name, units[i].symbol) == 0 || strcasestr(units[i].other_names, word.text))
            return &units[i];
    return NULL;
}

static const struct unit *largest_unit_within(double amount, const struct unit *unit)
{
    while (unit + 1 < units + COUNT_OF(units) && unit[1].dimension == unit->dimension &&
           unit[1].size <= fabs(amount))
        unit++;
    return unit;
}

struct short_text quantity_text(int64_t value, const struct unit *unit, const struct unit *shown)
{
    struct short_text result;
    if (!unit || !value) {
        snprintf(result.text, sizeof(result.text), "%" PRId64, value);
        return result;
    }
    double amount = (double)value * unit->size;
    if (!shown || shown->dimension != unit->dimension)
        shown = largest_unit_within(amount, unit);
    if (shown == unit) {
        snprintf(result.text, sizeof(result.text), "%" PRId64 "%s", value, unit->symbol);
        return result;
    }
    size_t length = snprintf(result.text, sizeof(result.text), "%.2f", amount / shown->size);
    if (text_ends_with(result.text, ".00"))
        length -= strlen(".00");
    snprintf(result.text + length, sizeof(result.text) - length, "%s", shown->symbol);
    return result;
}

struct short_text change_text(int64_t value, const struct unit *unit, const struct unit *shown)
{
    struct short_text result = quantity_text(value, unit, shown);
    if (value > 0) {
        memmove(result.text + 1, result.text, sizeof(result.text) - 1);
        result.text[0] = '+';
    }
    return result;
}

struct short_text percent_text(int64_t part, int64_t whole)
{
    struct short_text result = {"0%"};
    if (part && whole)
        snprintf(result.text, sizeof(result.text), "%.2f%%", 100 * (double)part / (double)whole);
    return strcmp(result.text, "100.00%") == 0 ? (struct short_text){"100%"} : result;
}
