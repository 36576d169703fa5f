/* The values that a report is about, and those that it compares them with. */
#pragma once

#include "report/aggregate/view.h"
#include "report/load/input.h"

/* One sample type of one profile. */
struct measure {
    const struct source *source; /* NULL where there is no base. */
    uint32_t type;
    double scale;          /* 1, but for --normalize. */
    int64_t whole;         /* What percentages are of: the total before filters. */
    struct estimate total; /* The total after filters. */
};

/* What a report is about: CPU time, the heap, or one dump of a series. */
struct subject {
    struct measure now, base;
    const char *type_name, *unit_name;
    const struct unit *unit;
    bool type_was_chosen; /* By a flag, and not by default. */
    char **heading;       /* Printable lines, up to a NULL. */
};
