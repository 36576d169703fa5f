/* Reads what a module exports from its tables in memory, where dlsym would lock and allocate.
 * The module must stay loaded meanwhile. Safe in signal handlers. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct exports {
    uintptr_t bias;
    const uint32_t *hash_table;     /* DT_GNU_HASH */
    const uint32_t *old_hash_table; /* DT_HASH, which serves if that is NULL */
    const Elf64_Half *versions;     /* or NULL */
    const Elf64_Sym *symbols;
    const char *names;
    uintptr_t relocations; /* DT_RELA, or 0 */
};

/* NULL if the address is in none. */
const struct link_map *exports_module_at(const void *address);

/* False if the module has no such tables. */
bool exports_open(struct exports *exports, uintptr_t bias, const Elf64_Dyn *dynamic);
/* Likewise, and for NULL. */
bool exports_open_module(struct exports *exports, const struct link_map *module);

/* A function that the module defines, and that has no IFUNC resolver; or NULL. Of several
 * versions it is the one at `address`, or the default if that is NULL. */
const Elf64_Sym *exports_find_function(const struct exports *exports, const char *name,
                                       const void *address);
/* NULL unless it has that size. */
void *exports_find_variable(const struct exports *exports, const char *name, size_t bytes);
/* The address that the loader would bind a new program to, or 0. */
uintptr_t exports_find(const struct exports *exports, const char *name);

typedef void export_visitor(const char *name, uintptr_t start, uintptr_t end, void *context);

/* In no particular order. */
void exports_each_function(const struct exports *exports, export_visitor *visit, void *context);

/* Whether the module at the address exports the name. */
bool exports_exist_at(const void *address, const char *name);
/* Whether any loaded module exports the name. It takes a lock, but not the one that dlopen holds
 * while constructors run. Not for signal handlers. */
bool exports_exist(const char *name);
