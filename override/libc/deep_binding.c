/* Stands in front of dlopen. A module that is opened with RTLD_DEEPBIND finds libc's free before
 * ours, and would hand it our blocks, if only those of strdup. So before the first such module
 * loads, libc's symbol table in memory is made to name our functions. That serves its constructors,
 * dependencies and lazy calls alike, and its other bindings stay deep. */
#include "base/arch/forward.h"
#include "base/message.h"
#include "base/numbers.h"
#include "base/os/memory.h"
#include "malloc/libc_heap.h"
#include "process/next.h"
#include "profile/exports.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <pthread.h>
#include <sys/mman.h>

static const char *const names[] = {
    "malloc",          "free",
    "calloc",          "realloc",
    "reallocarray",    "memalign",
    "aligned_alloc",   "posix_memalign",
    "valloc",          "pvalloc",
    "cfree",           "malloc_usable_size",
    "free_sized",      "free_aligned_sized",
    "malloc_trim",     "mallopt",
    "mallinfo",        "mallinfo2",
    "malloc_stats",    "malloc_info",
    "__libc_malloc",   "__libc_free",
    "__libc_calloc",   "__libc_realloc",
    "__libc_memalign", "__libc_valloc",
    "__libc_pvalloc",
};

static const struct module *open_exports(struct exports *exports, const void *function)
{
    module_id id = module_find((uintptr_t)function);
    return id != MODULE_NONE && exports_open(exports, module_get(id)) ? module_get(id) : NULL;
}

static bool redirect_all(void)
{
    struct exports libcs, ours;
    const struct module *libc = open_exports(&libcs, gnu_get_libc_version);
    if (!libc || !open_exports(&ours, redirect_all))
        return false;
    Elf64_Sym *symbols[COUNT_OF(names)];
    uintptr_t start = UINTPTR_MAX, end = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if ((symbols[i] = (Elf64_Sym *)exports_find_symbol(&libcs, names[i]))) {
            start = size_min(start, (uintptr_t)symbols[i]);
            end = size_max(end, (uintptr_t)(symbols[i] + 1));
        }
    }
    bool is_beside_code = start < libc->code_end && libc->code_start < end;
    int rights = PROT_READ | (is_beside_code ? PROT_EXEC : 0);
    if (!end || !os_protect(start, end - start, rights | PROT_WRITE))
        return false;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        uintptr_t function = exports_find(&ours, names[i]);
        if (symbols[i] && function) {
            symbols[i]->st_value = function - libcs.bias;
            symbols[i]->st_info = ELF64_ST_INFO(ELF64_ST_BIND(symbols[i]->st_info), STT_FUNC);
        }
    }
    os_protect(start, end - start, rights);
    return true;
}

static void redirect_or_warn(void)
{
    if (!redirect_all())
        message_print("a module that is opened with RTLD_DEEPBIND will use libc's malloc, whose "
                      "symbols cannot be changed here; it crashes if it frees a block of hprof's");
}

HIDDEN __attribute__((used)) void *prepare_dlopen(const char *path, int flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)path;
    if (flags & RTLD_DEEPBIND) {
        int saved_errno = errno;
        libc_heap_find_functions();
        pthread_once(&once, redirect_or_warn);
        errno = saved_errno;
    }
    return NEXT(dlopen);
}

/* The caller's address selects the search path, $ORIGIN and the namespace. */
ARCH_EXPORT_FORWARDER(dlopen, prepare_dlopen);
