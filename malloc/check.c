#include "malloc/check.h"

#include "base/message.h"

#include <stdlib.h>

void malloc_fail(const char *reason)
{
    message_insist();
    message_print("%s", reason);
    abort();
}

void malloc_fail_free(enum bad_free kind, const void *pointer)
{
    message_insist();
    message_print(
        kind == BAD_FREE_DOUBLE
            ? "the block at %#zx was freed twice; run with HEAPCHECK=normal to see where"
            : "%#zx was freed, which malloc did not return; run with HEAPCHECK=normal to see where",
        (size_t)pointer);
    abort();
}
