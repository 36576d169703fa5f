/* Reads what a module exports from its tables in memory, where dlsym would lock and allocate.
 * The module must stay loaded meanwhile. Safe in signal handlers. */
#pragma once

#include "profile/module.h"

#include <elf.h>

struct exports {
    uintptr_t bias;
    const uint32_t *hash_table; /* DT_GNU_HASH */
    const Elf64_Sym *symbols;
    const char *names;
};

/* False if the module has no such tables. */
bool exports_open(struct exports *exports, const struct module *module);

/* A symbol that the module defines, or NULL; its address, or 0. */
const Elf64_Sym *exports_find_symbol(const struct exports *exports, const char *name);
uintptr_t exports_find(const struct exports *exports, const char *name);

typedef void export_visitor(const char *name, uintptr_t start, uintptr_t end, void *context);

/* In no particular order. */
void exports_each_function(const struct exports *exports, export_visitor *visit, void *context);
