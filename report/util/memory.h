/* Allocation that cannot fail (the tool ends with a message instead), growing arrays and arenas. */
#pragma once

#include <stddef.h>

/* Zeroed, and never NULL, even for no items. */
void *checked_calloc(size_t count, size_t item_size) __attribute__((returns_nonnull));
void *checked_realloc(void *items, size_t count, size_t item_size) __attribute__((returns_nonnull));
char *checked_strdup(const char *text) __attribute__((returns_nonnull));
char *checked_format(const char *format, ...)
    __attribute__((format(printf, 1, 2), returns_nonnull));

/* A growing array. All zeros is an empty one; free `items` when done. */
#define ARRAY(type)      \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

// NOLINTBEGIN(bugprone-sizeof-expression): items may be pointers.
/* Makes room for `extra` more items. */
#define ARRAY_RESERVE(array, extra)                                       \
    ((array)->items = array_with_room((array)->items, &(array)->capacity, \
                                      (array)->count + (extra), sizeof(*(array)->items)))
// NOLINTEND(bugprone-sizeof-expression)

/* Appends the value, which may be a compound literal. */
#define ARRAY_PUSH(array, ...) \
    (ARRAY_RESERVE(array, 1), (array)->items[(array)->count] = (__VA_ARGS__), (array)->count++)

/* Declares `item`, which points at each item in turn. The array may not grow meanwhile. */
#define ARRAY_EACH(item, array)                                \
    for (__typeof__ (&*(array)->items)(item) = (array)->items; \
         (item) && (item) < (array)->items + (array)->count; (item)++)

void *array_with_room(void *items, size_t *capacity, size_t needed, size_t item_size)
    __attribute__((returns_nonnull));

/* Many small blocks that never move and are freed together. All zeros is an empty one. */
struct arena {
    struct arena_chunk *newest;
    size_t used_bytes, size_bytes; /* Of the newest chunk. */
};

/* Zeroed, and aligned for 64-bit numbers and pointers. */
void *arena_allocate(struct arena *arena, size_t size) __attribute__((returns_nonnull));
/* The copy is followed by a NUL byte. */
void *arena_copy(struct arena *arena, const void *bytes, size_t size)
    __attribute__((returns_nonnull));
void arena_free(struct arena *arena);
