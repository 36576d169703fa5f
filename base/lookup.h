/* Finds symbols in the modules from the program to libc, in the loader's order. These are never
 * unloaded, so unlike dlsym it takes no lock, allocates nothing and leaves dlerror alone.
 * Safe in signal handlers. Each function gives a symbol's default version, or NULL. */
#pragma once

#include "base/exports.h"

/* What the program's own references are bound to. */
void *lookup_first(const char *name);
/* The first definition after this library's; libc's, if that was loaded earlier. */
void *lookup_next(const char *name);
void *lookup_in_libc(const char *name);

const struct link_map *lookup_libc_module(void);
bool lookup_is_in_libc(uintptr_t address);

/* False if libc comes before this library, as after dlopen. */
bool lookup_open_own_before_libc(struct exports *own);
