#include "process/libc_symbols.h"

#include "base/compiler.h"
#include "base/exports.h"
#include "base/numbers.h"
#include "base/os/memory.h"
#include "base/os/os.h"
#include "malloc/libc_heap.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <sys/mman.h>

/* libc's other functions, such as reallocarray, call these as a program does. */
enum { TAKING_NAMES = 3 };
static const char *const names[] = {
    "free",   "realloc", "malloc_usable_size", "malloc",   "calloc", "posix_memalign",
    "valloc", "pvalloc", "aligned_alloc",      "memalign",
};

static const struct link_map *open_exports(struct exports *exports, const void *address)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0)
        return NULL;
    const struct link_map *module = found.dlfo_link_map;
    return exports_open(exports, module->l_addr, module->l_ld) ? module : NULL;
}

static bool comes_before(const struct link_map *first, const struct link_map *second)
{
    while (second && second != first)
        second = second->l_prev;
    return second;
}

void libc_symbols_redirect(bool serves_all)
{
    struct exports libcs, ours;
    const struct link_map *libc = open_exports(&libcs, gnu_get_libc_version());
    const struct link_map *own = open_exports(&ours, names);
    if (!libc || !own || !comes_before(own, libc) || libc_heap_takes_all() ||
        !libc_heap_keep_functions(&libcs))
        return;
    size_t count = serves_all ? COUNT_OF(names) : TAKING_NAMES;
    Elf64_Sym *symbols[COUNT_OF(names)];
    uintptr_t start = UINTPTR_MAX, end = 0;
    for (size_t i = 0; i < count; i++) {
        symbols[i] = (Elf64_Sym *)exports_find_function(&libcs, names[i]);
        if (!symbols[i])
            return;
        start = size_min(start, align_down((uintptr_t)symbols[i], os_page_bytes()));
        end = size_max(end, align_up((uintptr_t)(symbols[i] + 1), os_page_bytes()));
    }
    /* Linkers put no code and no writable data before the relocations. */
    if (end > libcs.relocations || !os_make_writable(start, end - start))
        return;
    for (size_t i = 0; i < count; i++)
        symbols[i]->st_value = exports_find(&ours, names[i]) - libcs.bias;
    os_make_read_only(start, end - start);
}
