#include "sampler/python/greenlet.h"

#include "base/exports.h"

#include <string.h>

struct search {
    uintptr_t address;
    bool is_found;
};

/* Its parameters differ between releases. */
static void look_at_function(const char *name, uintptr_t start, uintptr_t end, void *context)
{
    static const char prefix[] = "_ZN8greenlet12UserGreenlet15inner_bootstrap";
    struct search *search = context;
    search->is_found |=
        search->address - start < end - start && !strncmp(name, prefix, strlen(prefix));
}

bool python_begins_greenlet(const struct module *module, uintptr_t address)
{
    struct search search = {address, false};
    struct exports exports;
    if (module && strstr(module->path, "/_greenlet.") &&
        exports_open(&exports, module->bias, (const Elf64_Dyn *)module->dynamic))
        exports_each_function(&exports, look_at_function, &search);
    return search.is_found;
}
