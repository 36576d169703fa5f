#include "base/load_library.h"

#include "base/exports.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { MAX_MESSAGE_BYTES = 256 };

/* In the global scope they must be from one module, since a program may use one of the names for
 * something else. */
static bool find_all(void *scope, const struct library_function *functions, size_t count)
{
    const struct link_map *module = NULL;
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(scope, functions[i].name);
        module = module ?: exports_module_at(address);
        if (!address || (scope == RTLD_DEFAULT && exports_module_at(address) != module))
            return false;
        memcpy(functions[i].pointer, &address, sizeof address);
    }
    return true;
}

static bool load(const char *soname, const struct library_function *functions, size_t count)
{
    /* A program may export its own copy, as node does of zlib. The loader would bind the calls
     * inside ours to that one, whose structures differ, so that one has to serve throughout. */
    /* A dlsym that fails leaves a message for the next to free. If the program's free looks itself
     * up on first use, the two then call each other without end. */
    if (exports_exist(functions[0].name) && find_all(RTLD_DEFAULT, functions, count))
        return true;
    void *library = dlopen(soname, RTLD_NOW | RTLD_LOCAL);
    return library && find_all(library, functions, count);
}

const char *load_library(const char *soname, const struct library_function *functions, size_t count)
{
    static char message[MAX_MESSAGE_BYTES];
    int saved_errno = errno;
    bool loaded = load(soname, functions, count);
    if (!loaded)
        snprintf(message, sizeof message, "%s", dlerror());
    errno = saved_errno;
    return loaded ? NULL : message;
}
