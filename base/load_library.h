/* Opens a library that only the profilers need, out of the program's sight and for good.
 * It allocates, so not for signal handlers. */
#pragma once

#include <stddef.h>

struct library_function {
    const char *name;
    void *pointer; /* to the function pointer that gets its address */
};

/* Returns NULL, or the dynamic loader's message, which lasts until the next failure. */
const char *load_library(const char *soname, const struct library_function *functions,
                         size_t count);
