/* Tries many values of tcmalloc.sample_parameter, then 0, and fails if blocks are not sampled so.
 */
#include <stdlib.h>
#include <string.h>

int MallocExtension_SetNumericProperty(const char *name, size_t value);
size_t malloc_usable_size(void *block);

int main(void)
{
    for (size_t bytes = 100; bytes > 0; bytes--) {
        if (!MallocExtension_SetNumericProperty("tcmalloc.sample_parameter", bytes))
            return 1;
        /* A sampled block offers only what was asked for. */
        if (malloc_usable_size(malloc(9001)) != 9001)
            return 2;
    }
    if (!MallocExtension_SetNumericProperty("tcmalloc.sample_parameter", 0))
        return 3;
    for (int i = 0; i < 1000; i++) {
        if (malloc_usable_size(malloc(9001)) == 9001)
            return 4;
    }
}
