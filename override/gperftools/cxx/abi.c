#include "override/gperftools/cxx/abi.h"

#include <string.h>

void cxx_string_append(struct cxx_string *string, const char *text)
{
    size_t added = strlen(text), length = string->length + added;
    char *bytes = operator_new_nothrow(length + 1);
    if (!bytes)
        return;
    memcpy(mempcpy(bytes, string->bytes, string->length), text, added + 1);
    if (string->bytes != string->local)
        operator_delete(string->bytes);
    *string = (struct cxx_string){.bytes = bytes, .length = length, .capacity = length};
}

void cxx_vector_assign(struct cxx_vector *vector, const void *items, size_t bytes)
{
    char *copy = operator_new_nothrow(bytes);
    if (!copy)
        return;
    memcpy(copy, items, bytes);
    operator_delete(vector->begin);
    *vector = (struct cxx_vector){copy, copy + bytes, copy + bytes};
}
