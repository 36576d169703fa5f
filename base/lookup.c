#include "base/lookup.h"

#include <gnu/libc-version.h>
#include <link.h>
#include <stddef.h>

static const struct link_map *own_module(void)
{
    return exports_module_at((const void *)own_module);
}

/* By its data, since the address of a function may be that of a stub in the program. */
const struct link_map *lookup_libc_module(void)
{
    return exports_module_at(gnu_get_libc_version());
}

static bool comes_before(const struct link_map *first, const struct link_map *second)
{
    while (second && second != first)
        second = second->l_prev;
    return second;
}

static void *search(const struct link_map *module, const struct link_map *last, const char *name)
{
    for (; module; module = module == last ? NULL : module->l_next) {
        struct exports exports;
        uintptr_t address =
            exports_open_module(&exports, module) ? exports_find(&exports, name) : 0;
        if (address)
            return (void *)address;
    }
    return NULL;
}

void *lookup_first(const char *name)
{
    const struct link_map *libc = lookup_libc_module(), *program = libc;
    while (program && program->l_prev)
        program = program->l_prev;
    return search(program, libc, name);
}

void *lookup_next(const char *name)
{
    const struct link_map *libc = lookup_libc_module(), *own = own_module();
    return search(comes_before(own, libc) ? own->l_next : libc, libc, name);
}

void *lookup_in_libc(const char *name)
{
    const struct link_map *libc = lookup_libc_module();
    return search(libc, libc, name);
}

bool lookup_is_in_libc(uintptr_t address)
{
    return exports_module_at((const void *)address) == lookup_libc_module();
}

bool lookup_open_own_before_libc(struct exports *own)
{
    return exports_open_module(own, own_module()) &&
           comes_before(own_module(), lookup_libc_module());
}
