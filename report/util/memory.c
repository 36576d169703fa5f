#include "report/util/memory.h"

#include "base/numbers.h"
#include "report/util/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ARRAY_FIRST_CAPACITY = 8 };
#define ARENA_FIRST_CHUNK_BYTES KIB
#define ARENA_LARGEST_CHUNK_BYTES (256 * KIB)

struct arena_chunk {
    struct arena_chunk *older;
    uint64_t words[];
};

static void *checked(void *block)
{
    if (!block) {
        fputs("hprof: out of memory\n", stderr);
        exit(STATUS_FAILED);
    }
    return block;
}

void *checked_calloc(size_t count, size_t item_size)
{
    return checked(calloc(size_max(count, 1), size_max(item_size, 1)));
}

void *checked_realloc(void *items, size_t count, size_t item_size)
{
    return checked(reallocarray(items, size_max(count, 1), size_max(item_size, 1)));
}

char *checked_strdup(const char *text)
{
    return checked(strdup(text));
}

char *checked_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}

void *array_with_room(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    if (items && needed <= *capacity)
        return items;
    *capacity = size_max(needed, size_max(2 * *capacity, ARRAY_FIRST_CAPACITY));
    return checked_realloc(items, *capacity, item_size);
}

void *arena_allocate(struct arena *arena, size_t size)
{
    size = align_up(size, sizeof(uint64_t));
    if (!arena->newest || size > arena->size_bytes - arena->used_bytes) {
        size_t usual = size_min(size_max(2 * arena->size_bytes, ARENA_FIRST_CHUNK_BYTES),
                                ARENA_LARGEST_CHUNK_BYTES);
        arena->size_bytes = size_max(size, usual);
        arena->used_bytes = 0;
        struct arena_chunk *chunk = checked_calloc(1, sizeof(*chunk) + arena->size_bytes);
        chunk->older = arena->newest;
        arena->newest = chunk;
    }
    void *block = (char *)arena->newest->words + arena->used_bytes;
    arena->used_bytes += size;
    return block;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_allocate(arena, size + 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

void arena_free(struct arena *arena)
{
    while (arena->newest) {
        struct arena_chunk *older = arena->newest->older;
        free(arena->newest);
        arena->newest = older;
    }
    *arena = (struct arena){0};
}
