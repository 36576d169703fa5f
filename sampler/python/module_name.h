/* Guesses a module's name from its file, since a code object has only that. It keeps the many
 * functions called <module> or main apart. Safe anywhere. */
#pragma once

#include <stddef.h>

/* Returns the length, which is below the capacity. Writes no zero byte at the end. */
size_t python_module_name(const char *file, char *name, size_t capacity);
