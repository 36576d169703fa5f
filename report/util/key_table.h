/* Numbers distinct byte strings 0, 1, 2... in order of arrival. With an array indexed by those
 * numbers it is a hash map; on its own it interns strings and stacks. */
#pragma once

#include "report/util/memory.h"

#include <stdbool.h>
#include <stdint.h>

#define NO_INDEX UINT32_MAX

struct key {
    const void *bytes; /* The table's copy: aligned, followed by a NUL, and it never moves. */
    uint32_t size;
    uint32_t hash;
};

/* All zeros is an empty table. A struct used as a key must have no padding. */
struct key_table {
    ARRAY(struct key) keys;
    uint32_t *slots; /* A key's number plus one, or zero. */
    size_t slot_count;
    struct arena arena;
};

/* Returns the key's number; a new key gets the former `keys.count`. */
uint32_t key_table_add(struct key_table *table, const void *bytes, size_t size);
/* Returns NO_INDEX for a key that was never added. */
uint32_t key_table_find(const struct key_table *table, const void *bytes, size_t size);
bool key_table_has(const struct key_table *table, const char *text);
/* Returns the table's copy, so that equal strings are equal pointers. */
const char *key_table_intern(struct key_table *table, const char *text);
const char *key_table_intern_bytes(struct key_table *table, const void *bytes, size_t size);
void key_table_free(struct key_table *table);
