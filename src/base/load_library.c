#include "base/load_library.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { MAX_MESSAGE_BYTES = 256 };

static bool load(const char *soname, const struct library_function *functions, size_t count)
{
    void *library = dlopen(soname, RTLD_NOW | RTLD_LOCAL);
    for (size_t i = 0; library && i < count; i++) {
        void *address = dlsym(library, functions[i].name);
        if (!address)
            return false;
        memcpy(functions[i].pointer, &address, sizeof address);
    }
    return library != NULL;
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
