/* Tells the functions of C++'s and Rust's standard libraries from the program's, into which they
 * are compiled. */
#pragma once

#include "report/model/profile.h"

/* With line tables alone an inlined function's name has no scope, so that only this can tell. */
bool standard_library_has_source(const char *path);

bool standard_library_has_name(const struct function *function);
