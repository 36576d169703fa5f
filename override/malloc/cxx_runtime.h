/* Finds the C++ runtime's own operators new. Only they can call a new_handler, throw and catch.
 * Any thread, but no signal handler. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Every form of new can be called as this: a form ignores the arguments that it lacks, and none
 * reads its nothrow tag. */
typedef void *any_new(size_t size, size_t alignment);

/* By mangled name; NULL without a runtime. Where plugins have a runtime each, this prefers that of
 * the code at `caller`, which may be NULL. */
any_new *cxx_runtime_operator(const char *name, void *caller);

struct new_form {
    const char *name;
    bool is_nothrow;
};

/* Hands a failed allocation to the runtime, which retries through malloc. With no runtime to throw,
 * a throwing form stops the program. */
void *cxx_runtime_new(const struct new_form *form, size_t size, size_t alignment, void *caller);
