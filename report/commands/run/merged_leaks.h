/* Adds up the leak reports that processes wrote as text, so that each leak is printed once. */
#pragma once

#include "report/util/key_table.h"

#include <stdio.h>

struct leak_sum {
    uint64_t bytes, blocks;
};

/* All zeros is an empty one. */
struct merged_leaks {
    struct key_table sites, notes, texts;
    ARRAY(struct merged_leak) leaks; /* One for each of the sites. */
    struct leak_sum most_claimed;    /* the most that one process left to its relatives */
    struct leak_sum total, suppressed, interned;
    uint64_t bad_frees, hidden_stacks;
};

/* Returns NULL if the report ends in a verdict. Otherwise it returns the reason that the report
 * gives for having none, or "". */
const char *merged_leaks_add(struct merged_leaks *merged, FILE *report);

/* The stacks, then the reports' other lines. Nothing may be added afterwards. */
void merged_leaks_print(struct merged_leaks *merged, FILE *out);
void merged_leaks_free(struct merged_leaks *merged);
