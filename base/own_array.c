#include "base/own_array.h"

#include "base/numbers.h"
#include "base/own_memory.h"

#include <string.h>

#define FIRST_CAPACITY (16 * KIB)
enum { GROWTH_FACTOR = 2, SPARES = 8 };

/* Writing a profile takes dozens of small arrays in turn, and each new one would cost three system
 * calls and a page fault. */
static char *_Atomic spares[SPARES];

static char *take_spare(void)
{
    char *data = NULL;
    for (size_t i = 0; i < SPARES && !data; i++)
        data = spares[i] ? atomic_exchange(&spares[i], NULL) : NULL;
    return data;
}

static void give_back(const struct own_array *array)
{
    for (size_t i = 0; i < SPARES && array->capacity == FIRST_CAPACITY; i++) {
        if (!spares[i] && atomic_compare_exchange_strong(&spares[i], &(char *){NULL}, array->data))
            return;
    }
    own_memory_unmap(array->data);
}

static bool grow(struct own_array *array, size_t needed)
{
    size_t capacity = size_max(needed, size_max(FIRST_CAPACITY, GROWTH_FACTOR * array->capacity));
    char *data = (capacity == FIRST_CAPACITY ? take_spare() : NULL) ?: own_memory_map(capacity);
    if (!data)
        return false;
    if (array->data)
        memcpy(data, array->data, array->bytes);
    give_back(array);
    array->data = data;
    array->capacity = capacity;
    return true;
}

void *own_array_extend(struct own_array *array, size_t bytes)
{
    bool grows = !array->data || bytes > array->capacity - array->bytes;
    if (grows && !grow(array, array->bytes + bytes))
        return NULL;
    char *added = array->data + array->bytes;
    array->bytes += bytes;
    /* A new mapping is zero already, and stays untouched. */
    return grows && array->capacity > FIRST_CAPACITY ? added : memset(added, 0, bytes);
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
    give_back(array);
    *array = (struct own_array){0};
}
