/* Tells a project's own programs from the tools that build and run them, by where they lie. */
#pragma once

#include <stdbool.h>

/* By its folder alone. One that only PATH leads to may be the project's, built out of its tree. */
bool own_programs_is_surely_installed(const char *binary);

/* The library compares with real paths. So each pattern of the user's that names a file here, as
 * through a link or "..", is followed by that file's. The caller frees it. */
char *own_programs_resolve(const char *user_list);

/* A virtual environment in the project's folder holds others' libraries too. */
bool own_programs_is_python_package(const char *library);

/* A compiler that loads the project's libraries to build it, and not to test them. */
bool own_programs_is_compiler_host(const char *binary);

/* The command's binary or interpreter, if it is installed like a tool but may be what the user
 * wants checked: it is no shell or test runner. */
struct fallback {
    char *binary;           /* NULL for none. The caller frees it. */
    bool needs_own_library; /* A script may be a build tool, whose own verdict says nothing. */
};

struct fallback own_programs_fallback(char *const *command);

/* A value for HPROF_PROGRAM, which also takes the fallback unless that is NULL. The caller frees
 * it. */
char *own_programs_list(const char *fallback);
