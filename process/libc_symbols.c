#include "process/libc_symbols.h"

#include "base/compiler.h"
#include "base/lookup.h"
#include "base/numbers.h"
#include "base/os/memory.h"
#include "base/os/os.h"
#include "malloc/libc_heap.h"
#include "process/next.h"

#include <sys/mman.h>

/* libc's other functions, such as reallocarray, call these as a program does. */
static const char *const taking_names[] = {"free", "realloc", "malloc_usable_size"};
static const char *const giving_names[] = {"malloc",        "calloc", "posix_memalign", "memalign",
                                           "aligned_alloc", "valloc", "pvalloc"};

enum { MAX_VERSIONS = 4 };

struct tables {
    struct exports libc, own;
    uintptr_t start, end; /* of what has been made writable */
    int rights;           /* that it had */
};

static bool begin_changes(struct tables *tables)
{
    if (libc_heap_takes_all() || !lookup_open_own_and_libc(&tables->own, &tables->libc))
        return false;
    /* Linkers put no code and no writable data between the symbols and the relocations. A large
     * page can reach past those, into the code. */
    uintptr_t symbols = (uintptr_t)tables->libc.symbols, names = (uintptr_t)tables->libc.names;
    tables->start = align_down(symbols, os_page_bytes());
    tables->end = align_up(names, os_page_bytes());
    tables->rights = PROT_READ | (tables->end > tables->libc.relocations ? PROT_EXEC : 0);
    return symbols < names && names < tables->libc.relocations &&
           os_protect(tables->start, tables->end - tables->start, tables->rights | PROT_WRITE);
}

static void end_changes(const struct tables *tables)
{
    os_protect(tables->start, tables->end - tables->start, tables->rights);
}

/* `version` is the address that the symbol must have, or NULL for any. */
static bool redirect(const struct tables *tables, const char *name, const void *version)
{
    Elf64_Sym *symbol = (Elf64_Sym *)exports_find_function(&tables->libc, name, version);
    uintptr_t ours = exports_find(&tables->own, name);
    if (!symbol || !ours)
        return false;
    symbol->st_value = ours - tables->libc.bias;
    return true;
}

static bool redirect_each(const struct tables *tables, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!redirect(tables, names[i], NULL))
            return false;
    }
    return true;
}

void libc_symbols_redirect_allocator(bool serves_all)
{
    struct tables tables;
    if (!begin_changes(&tables))
        return;
    libc_heap_keep_functions();
    if (redirect_each(&tables, taking_names, COUNT_OF(taking_names)) && serves_all)
        redirect_each(&tables, giving_names, COUNT_OF(giving_names));
    end_changes(&tables);
}

/* Only where libc's own comes next. Another wrapper in between would be led back to ours. */
void libc_symbols_redirect_wrapped(void)
{
    struct tables tables;
    if (!begin_changes(&tables))
        return;
    for (enum wrapped_function function = 0; function < WRAPPED_COUNT; function++) {
        const void *next = next_function(function);
        /* Several versions may share that address. */
        for (int left = MAX_VERSIONS; next && left > 0; left--) {
            if (!redirect(&tables, next_function_names[function], next))
                break;
        }
    }
    end_changes(&tables);
}
