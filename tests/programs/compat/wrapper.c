/* Defines malloc by way of tc_malloc, as programs that count their allocations do. */
#include "check.h"

#include <google/malloc_extension_c.h>
#include <google/tcmalloc.h>

static volatile int calls;

void *malloc(size_t size)
{
    calls++;
    return tc_malloc(size);
}

int main(void)
{
    void *block = used(malloc(10));
    CHECK(calls > 0 && MallocExtension_GetOwnership(block) == MallocExtension_kOwned);
    free(block);
}
