#include "process/next.h"

#include <dlfcn.h>
#include <errno.h>

_Atomic(void *) next_functions[WRAPPED_COUNT];

static const char *const names[] = {
#define AS_TEXT(name) #name,
    WRAPPED_FUNCTIONS(AS_TEXT)
#undef AS_TEXT
};

void *next_function_find(enum wrapped_function function)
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
    for (enum wrapped_function function = 0; function < WRAPPED_COUNT; function++)
        next_function(function);
}

bool library_is_relocated(void)
{
    static const volatile void *const volatile own_address = &own_address;
    return own_address == &own_address;
}

long next_result_with_errno(long result)
{
    enum { LAST_ERRNO = 4095 };
    if (result >= 0 || result < -LAST_ERRNO)
        return result;
    if (library_is_relocated())
        errno = (int)-result;
    return -1;
}

bool wrappers_are_in_force(void)
{
    enum { UNKNOWN, NO, YES };
    static atomic_int answer;
    if (answer == UNKNOWN)
        answer = dlsym(RTLD_DEFAULT, names[WRAPPED_sigaction]) != next_function(WRAPPED_sigaction)
                     ? YES
                     : NO;
    return answer == YES;
}
