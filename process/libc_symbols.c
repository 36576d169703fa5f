#include "process/libc_symbols.h"

#include "base/compiler.h"
#include "base/lookup.h"
#include "base/numbers.h"
#include "base/os/memory.h"
#include "base/os/os.h"
#include "base/own_memory.h"
#include "malloc/control.h"
#include "malloc/libc_heap.h"
#include "process/next.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* libc's other functions, such as reallocarray, call these as a program does. */
static const char *const taking_names[] = {"free", "malloc_usable_size"};
static const char *const giving_names[] = {"malloc",   "calloc",        "realloc", "posix_memalign",
                                           "memalign", "aligned_alloc", "valloc",  "pvalloc"};

enum { MAX_VERSIONS = 4 };

struct tables {
    struct exports libc, own;
    uintptr_t start, end; /* of libc's pages that have been made writable, if any */
};

/* The start of the loader's own record of a module. */
struct private_link_map {
    struct link_map public;
    void *real, *namespace, *names;
    const Elf64_Dyn *entries[DT_SYMTAB + 1];
};

/* Stands in for libc's DT_SYMTAB entry once the loader reads the copy. */
static Elf64_Dyn copy_entry;
static Elf64_Sym *copy;

/* Linkers put no code and no writable data between the symbols and the relocations. A large page
 * can reach past those, into code, which is never made writable. */
static bool unprotect_symbols(struct tables *tables)
{
    uintptr_t start = align_down((uintptr_t)tables->libc.symbols, os_page_bytes());
    uintptr_t end = align_up((uintptr_t)tables->libc.names, os_page_bytes());
    if (end > tables->libc.relocations || !os_protect(start, end - start, PROT_READ | PROT_WRITE))
        return false;
    tables->start = start;
    tables->end = end;
    return true;
}

/* Has the loader read a copy of the symbols. That needs no change of rights, but it costs every
 * process some 75 KB, so it comes second. Only the loader's record changes: others who read libc's
 * dynamic section expect the table inside libc. */
static bool switch_to_copy(const struct exports *exports)
{
    struct private_link_map *record =
        (struct private_link_map *)exports_module_at(exports->symbols);
    if (!record)
        return false;
    const Elf64_Dyn *entry = record->public.l_ld;
    while (entry->d_tag != DT_SYMTAB)
        entry++;
    if (record->entries[DT_SYMTAB] != entry)
        return false;
    size_t bytes = (uintptr_t)exports->names - (uintptr_t)exports->symbols;
    copy = own_memory_map(bytes);
    if (!copy)
        return false;
    memcpy(copy, exports->symbols, bytes);
    /* Right whether or not the loader adds the bias to it. */
    copy_entry = *entry;
    copy_entry.d_un.d_ptr += (uintptr_t)copy - (uintptr_t)exports->symbols;
    /* For a look-up on another thread, whose reads depend on this pointer. */
    atomic_thread_fence(memory_order_release);
    record->entries[DT_SYMTAB] = &copy_entry;
    return true;
}

static bool begin_changes(struct tables *tables)
{
    *tables = (struct tables){0};
    if (libc_heap_takes_all() || !lookup_open_own_and_libc(&tables->own, &tables->libc) ||
        (uintptr_t)tables->libc.symbols >= (uintptr_t)tables->libc.names)
        return false;
    if (!copy && !unprotect_symbols(tables) && !switch_to_copy(&tables->libc))
        return false;
    tables->libc.symbols = copy ?: tables->libc.symbols;
    return true;
}

static void end_changes(const struct tables *tables)
{
    if (tables->start)
        os_protect(tables->start, tables->end - tables->start, PROT_READ);
}

/* `version` is the address that the symbol must have, or NULL for any. */
static bool point_at(const struct tables *tables, const char *name, const void *version,
                     uintptr_t target)
{
    Elf64_Sym *symbol = (Elf64_Sym *)exports_find_function(&tables->libc, name, version);
    if (!symbol || !target)
        return false;
    symbol->st_value = target - tables->libc.bias;
    return true;
}

static bool redirect(const struct tables *tables, const char *name, const void *version)
{
    return point_at(tables, name, version, exports_find(&tables->own, name));
}

static bool redirect_each(const struct tables *tables, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!redirect(tables, names[i], NULL))
            return false;
    }
    return true;
}

static __typeof__(realloc) *own_realloc, *libc_realloc;

static void *realloc_in_its_heap(void *block, size_t size)
{
    return (malloc_owns(block) ? own_realloc : libc_realloc)(block, size);
}

/* A program's own free may pass its calls on to libc's, and may have looked that up already. Then
 * nothing that it finds in libc may give out blocks of ours. */
static bool free_is_interposed(const struct tables *tables)
{
    return (uintptr_t)lookup_first("free") != exports_find(&tables->own, "free");
}

void libc_symbols_redirect_allocator(bool serves_all)
{
    struct tables tables;
    if (!begin_changes(&tables))
        return;
    libc_heap_keep_usable_size();
    if (redirect_each(&tables, taking_names, COUNT_OF(taking_names))) {
        own_realloc = (__typeof__(own_realloc))exports_find(&tables.own, "realloc");
        libc_realloc = (__typeof__(libc_realloc))exports_find(&tables.libc, "realloc");
        if (serves_all && !free_is_interposed(&tables))
            redirect_each(&tables, giving_names, COUNT_OF(giving_names));
        else
            point_at(&tables, "realloc", NULL, (uintptr_t)realloc_in_its_heap);
    }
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
