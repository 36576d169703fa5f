/* Which call of the program's each of the allocator's functions serves, for CPU profiles.
 * Slow paths are reached by tail calls, so a stack no longer holds the function that was called.
 * The linker gathers the list. It is constant, so any thread or signal handler may read it. */
#pragma once

#include "base/compiler.h"

enum allocator_call { CALL_MALLOC, CALL_REALLOC, CALL_FREE, CALL_NEW, CALL_DELETE, CALL_COUNT };

struct allocator_function {
    const void *start;
    enum allocator_call call;
};

/* After the function's definition. The alias is our code even if the program replaces the name. */
#define SERVES(call, function)                                         \
    static __typeof__(function) serving_##function ALIAS_OF(function); \
    static const struct allocator_function listed_##function           \
        __attribute__((used, section("allocator_functions"))) = {serving_##function, call}

extern HIDDEN const struct allocator_function __start_allocator_functions[],
    __stop_allocator_functions[];
