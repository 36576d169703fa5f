#include "api/next.h"

#include <dlfcn.h>
#include <errno.h>

_Atomic(void *) next_functions[GUARDED_COUNT];

static const char *const names[] = {
#define AS_TEXT(name) #name,
    GUARDED_FUNCTIONS(AS_TEXT)
#undef AS_TEXT
};

void *next_function_find(enum guarded_function function)
{
    int saved_errno = errno;
    /* Nothing comes next when libc was loaded before this library. */
    void *found = dlsym(RTLD_NEXT, names[function]) ?: dlsym(RTLD_DEFAULT, names[function]);
    atomic_store_explicit(&next_functions[function], found, memory_order_relaxed);
    errno = saved_errno;
    return found;
}

void next_functions_find_all(void)
{
    for (enum guarded_function function = 0; function < GUARDED_COUNT; function++)
        next_function(function);
}

bool guards_are_in_force(void)
{
    return dlsym(RTLD_DEFAULT, names[GUARDED_sigaction]) != next_function(GUARDED_sigaction);
}
