#include "override/malloc/cxx_runtime.h"

#include "base/exports.h"
#include "malloc/allocate.h"
#include "malloc/check.h"
#include "malloc/observer.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

#define GET_NEW_HANDLER "_ZSt15get_new_handlerv"

/* Looks in a module and in those that it needs. An operator that does not lie beside the handler is
 * a replacement, perhaps this library's. */
static void *find_from(const char *path, const char *name)
{
    void *module = path[0] ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!module)
        return NULL;
    void *found = dlsym(module, name);
    if (found && exports_module_at(found) != exports_module_at(dlsym(module, GET_NEW_HANDLER)))
        found = NULL;
    /* What is found must stay loaded. */
    if (!found)
        dlclose(module);
    return found;
}

struct module_cursor {
    size_t skipped;
    const char *path;
};

static int stop_at_cursor(struct dl_phdr_info *info, size_t info_bytes, void *context)
{
    (void)info_bytes;
    struct module_cursor *cursor = context;
    cursor->path = info->dlpi_name;
    return cursor->skipped-- == 0;
}

/* One walk for each module, since dlopen within a walk could deadlock. */
static void *find_anywhere(const char *name)
{
    void *found = NULL;
    for (size_t index = 0; !found; index++) {
        struct module_cursor cursor = {.skipped = index};
        if (!dl_iterate_phdr(stop_at_cursor, &cursor))
            break;
        found = find_from(cursor.path, name);
    }
    return found;
}

/* A runtime that a plugin brought in, or has linked statically, is not in the global scope. */
any_new *cxx_runtime_operator(const char *name, void *caller)
{
    malloc_pause_sampling();
    void *found = dlsym(RTLD_NEXT, name);
    const struct link_map *calling_module = exports_module_at(caller);
    if (!found && calling_module)
        found = find_from(calling_module->l_name, name);
    if (!found)
        found = find_anywhere(name);
    malloc_resume_sampling();
    return found;
}

/* A program that links this library and a static runtime has no other operator, but its linker
 * exports what is asked for here. */
typedef void new_handler(void);
EXPORT extern new_handler *get_new_handler(void) __asm__(GET_NEW_HANDLER) __attribute__((weak));
EXPORT extern void throw_bad_alloc(void) __asm__("_ZSt17__throw_bad_allocv") __attribute__((weak));

static void *retry_or_throw(size_t size, size_t alignment)
{
    for (new_handler *handler; get_new_handler && (handler = get_new_handler());) {
        handler();
        void *block = aligned_alloc(alignment, size);
        if (block)
            return block;
    }
    if (throw_bad_alloc)
        throw_bad_alloc();
    malloc_fail("operator new is out of memory, and there is no C++ runtime to throw bad_alloc");
}

void *cxx_runtime_new(const struct new_form *form, size_t size, size_t alignment, void *caller)
{
    any_new *function = cxx_runtime_operator(form->name, caller);
    if (!function && !form->is_nothrow)
        return retry_or_throw(size, alignment);
    /* The runtime rounds the size up, which must not wrap around. */
    return function ? function(size_min(size, MAX_REQUEST_BYTES), alignment) : NULL;
}
