#include "malloc/check.h"

#include "base/message.h"

#include <stdlib.h>

void malloc_fail(const char *reason)
{
    message_print("%s", reason);
    abort();
}
