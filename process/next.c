#include "process/next.h"

#include <errno.h>

_Atomic(void *) next_functions[WRAPPED_COUNT];

const char next_function_names[][WRAPPED_NAME_BYTES] = {
#define AS_TEXT(name) #name,
    WRAPPED_FUNCTIONS(AS_TEXT)
#undef AS_TEXT
};

void *next_function_find(enum wrapped_function function)
{
    /* An earlier answer stands: libc's symbol may name this library's wrapper by now. */
    atomic_compare_exchange_strong(&next_functions[function], &(void *){NULL},
                                   lookup_next(next_function_names[function]));
    return next_functions[function];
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
        answer =
            lookup_first(next_function_names[WRAPPED_sigaction]) != next_function(WRAPPED_sigaction)
                ? YES
                : NO;
    return answer == YES;
}
