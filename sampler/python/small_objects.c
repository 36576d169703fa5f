#include "sampler/python/small_objects.h"

#include "base/exports.h"
#include "base/message.h"
#include "base/settings.h"
#include "malloc/pages/page_map.h"

#include <stdlib.h>
#include <string.h>

/* With its header, a line table of this size is a small object. */
enum { MAX_SMALL_TABLE_BYTES = 256 };

enum verdict { UNKNOWN, COUNTED, MISSED };
static _Atomic enum verdict verdict;

/* Only a free-threaded Python has this. */
extern void python_free_threading_mark(void) __asm__(PYTHON_FREE_THREADING_SYMBOL)
    __attribute__((weak, visibility("default")));

void python_small_objects_prepare(void)
{
    if (python_free_threading_mark &&
        !strncmp(getenv("PYTHONMALLOC") ?: "", "malloc", strlen("malloc")))
        unsetenv("PYTHONMALLOC");
}

void python_small_objects_check(const struct python_code *code)
{
    const void *object = code->line_table.data;
    /* The code of frozen modules may be part of the program's own data. */
    if (verdict != UNKNOWN || code->line_table.bytes > MAX_SMALL_TABLE_BYTES ||
        exports_module_at(object))
        return;
    enum verdict found = page_map_find((uintptr_t)object) ? COUNTED : MISSED;
    if (atomic_exchange(&verdict, found) == UNKNOWN && found == MISSED &&
        (settings.heap_profile || settings_record_every_block()))
        message_print(PYTHON_SMALL_OBJECTS_ADVICE);
}

bool python_small_objects_are_missed(void)
{
    return verdict == MISSED;
}

bool python_small_objects_are_counted(void)
{
    return verdict == COUNTED;
}
