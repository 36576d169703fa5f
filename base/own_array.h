/* Arrays in own memory. No malloc and no lock, so safe in signal handlers. */
#pragma once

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
