/* Arrays in own memory. No malloc and no lock, so safe in signal handlers. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* Bytes that grow, and may move when they do. Starts as all zero. For one thread at a time. */
struct own_array {
    char *data;
    size_t bytes;
    size_t capacity;
};

/* Adds this many zeroed bytes and returns the first, or NULL when out of memory. */
void *own_array_extend(struct own_array *array, size_t bytes);
bool own_array_append(struct own_array *array, const void *data, size_t bytes);
void own_array_free(struct own_array *array);

/* How many entries a table should get: fewer than wanted under a tight RLIMIT_AS. */
size_t own_array_affordable(size_t wanted, size_t entry_bytes);

/* Maps a table for good unless that is done; threads may race. Returns it, or NULL. */
void *own_array_map_once(void *_Atomic *table, size_t bytes);
