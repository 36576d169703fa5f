#include "base/own_array.h"

#include "base/numbers.h"
#include "base/own_memory.h"

#include <string.h>

#define FIRST_CAPACITY (16 * KIB)
enum { GROWTH_FACTOR = 2 };

static bool grow(struct own_array *array, size_t needed)
{
    size_t capacity = size_max(needed, size_max(FIRST_CAPACITY, GROWTH_FACTOR * array->capacity));
    char *data = own_memory_map(capacity);
    if (!data)
        return false;
    if (array->data)
        memcpy(data, array->data, array->bytes);
    own_memory_unmap(array->data);
    array->data = data;
    array->capacity = capacity;
    return true;
}

void *own_array_extend(struct own_array *array, size_t bytes)
{
    if ((!array->data || bytes > array->capacity - array->bytes) &&
        !grow(array, array->bytes + bytes))
        return NULL;
    array->bytes += bytes;
    return memset(array->data + array->bytes - bytes, 0, bytes);
}

bool own_array_append(struct own_array *array, const void *data, size_t bytes)
{
    void *end = own_array_extend(array, bytes);
    if (end)
        memcpy(end, data, bytes);
    return end != NULL;
}

void own_array_free(struct own_array *array)
{
    own_memory_unmap(array->data);
    *array = (struct own_array){0};
}
