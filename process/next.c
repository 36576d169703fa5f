#include "process/next.h"

#include <dlfcn.h>
#include <errno.h>

_Atomic(void *) next_functions[WRAPPED_COUNT];

const char *const next_function_names[] = {
#define AS_TEXT(name) #name,
    WRAPPED_FUNCTIONS(AS_TEXT)
#undef AS_TEXT
};

/* Before glibc 2.36, dlsym(RTLD_NEXT) gives a function's oldest version. These have one that does
 * something else, so the version that today's programs bind to is asked for by name. */
static const char *const versions[WRAPPED_COUNT] = {
    [WRAPPED_timer_create] = "GLIBC_2.34",
#ifdef __x86_64__
    [WRAPPED_posix_spawn] = "GLIBC_2.15",
    [WRAPPED_posix_spawnp] = "GLIBC_2.15",
#endif
};

static bool are_in_one_library(void *one, void *other)
{
    struct dl_find_object first, second;
    return !_dl_find_object(one, &first) && !_dl_find_object(other, &second) &&
           first.dlfo_link_map == second.dlfo_link_map;
}

/* Another preloaded library's function has no version, and still comes first. */
static void *look_up(void *scope, enum wrapped_function function)
{
    void *found = dlsym(scope, next_function_names[function]);
    void *current = found && versions[function]
                        ? dlvsym(scope, next_function_names[function], versions[function])
                        : NULL;
    return current && are_in_one_library(found, current) ? current : found;
}

void *next_function_find(enum wrapped_function function)
{
    int saved_errno = errno;
    /* Nothing comes next when libc was loaded before this library. */
    void *found = look_up(RTLD_NEXT, function) ?: look_up(RTLD_DEFAULT, function);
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
        answer = dlsym(RTLD_DEFAULT, next_function_names[WRAPPED_sigaction]) !=
                         next_function(WRAPPED_sigaction)
                     ? YES
                     : NO;
    return answer == YES;
}
