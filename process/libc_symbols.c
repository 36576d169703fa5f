#include "process/libc_symbols.h"

#include "base/compiler.h"
#include "base/lookup.h"
#include "malloc/control.h"
#include "malloc/libc_heap.h"
#include "process/next.h"
#include "process/symbol_edit.h"

#include <stdlib.h>

/* libc's other functions, such as reallocarray, call these as a program does. */
static const char *const taking_names[] = {"free", "malloc_usable_size"};
static const char *const giving_names[] = {"malloc",   "calloc",        "realloc", "posix_memalign",
                                           "memalign", "aligned_alloc", "valloc",  "pvalloc"};

struct tables {
    struct symbol_edit libc;
    struct exports own;
};

static bool begin_changes(struct tables *tables)
{
    static struct symbol_copy copy;
    return !libc_heap_takes_all() && lookup_open_own_before_libc(&tables->own) &&
           symbol_edit_begin(&tables->libc, lookup_libc_module(), &copy);
}

static bool redirect(const struct tables *tables, const char *name, const void *version)
{
    return symbol_edit_point(&tables->libc, name, version, exports_find(&tables->own, name));
}

static bool redirect_each(const struct tables *tables, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!redirect(tables, names[i], NULL))
            return false;
    }
    return true;
}

/* Only where libc's own comes next. Another wrapper in between would be led back to ours. */
static void redirect_wrapped(const struct tables *tables, enum wrapped_function function)
{
    const void *next = next_function(function);
    if (next)
        redirect(tables, next_function_names[function], next);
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
    redirect_wrapped(&tables, WRAPPED_dlmopen);
    if (redirect_each(&tables, taking_names, COUNT_OF(taking_names))) {
        own_realloc = (__typeof__(own_realloc))exports_find(&tables.own, "realloc");
        libc_realloc = (__typeof__(libc_realloc))exports_find(&tables.libc.exports, "realloc");
        if (serves_all && !free_is_interposed(&tables))
            redirect_each(&tables, giving_names, COUNT_OF(giving_names));
        else
            symbol_edit_point(&tables.libc, "realloc", NULL, (uintptr_t)realloc_in_its_heap);
    }
    symbol_edit_end(&tables.libc);
}

void libc_symbols_redirect_wrapped(void)
{
    struct tables tables;
    if (!begin_changes(&tables))
        return;
    for (enum wrapped_function function = 0; function < WRAPPED_COUNT; function++)
        redirect_wrapped(&tables, function);
    symbol_edit_end(&tables.libc);
}
