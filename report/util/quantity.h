/* Units, and values as reports show them: 6.96MB, 610ms, 12.50%. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum dimension { DIMENSION_BYTES, DIMENSION_TIME };

struct unit {
    const char *symbol;
    const char *other_names; /* Each between spaces. */
    enum dimension dimension;
    double size; /* In bytes or nanoseconds. */
};

/* Returns NULL for "count" and other units that do not scale. */
const struct unit *unit_find(const char *name);

enum { SHORT_TEXT_BYTES = 64 };

/* Returned by value, so that a call can stand among printf's arguments. */
struct short_text {
    char text[SHORT_TEXT_BYTES];
};

/* `unit` is the value's own. `shown` is used if it fits; NULL picks the largest that does. */
struct short_text quantity_text(int64_t value, const struct unit *unit, const struct unit *shown);
/* The same, with a plus sign on growth. */
struct short_text change_text(int64_t value, const struct unit *unit, const struct unit *shown);
struct short_text percent_text(int64_t part, int64_t whole);
