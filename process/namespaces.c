#include "process/namespaces.h"

#include "base/compiler.h"
#include "base/lookup.h"
#include "base/message.h"
#include "base/numbers.h"
#include "base/os/memory.h"
#include "base/os/os.h"
#include "base/os/reserved_signal.h"
#include "heapdump/leaks/check.h"
#include "heapdump/profiler.h"
#include "malloc/control.h"
#include "malloc/libc_heap.h"
#include "process/lifecycle.h"
#include "process/reclaim_thread.h"
#include "process/signals/threads.h"
#include "process/symbol_edit.h"

#include <gnu/lib-names.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* glibc has room for 16, with the program's. */
#define EACH_NAMESPACE(X) \
    X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14)

struct calls {
    void (*free)(void *block);
    void *(*realloc)(void *block, size_t size);
    int (*pthread_cancel)(pthread_t thread);
    void (*exit)(int status);
};

/* An entry of libc's __pthread_keys. An odd sequence number means that the key is taken. */
struct key {
    uintptr_t sequence;
    const void *destructor;
};

/* An entry of the loader's table of a module's symbol versions. */
struct version {
    const char *name;
    uint32_t hash, is_hidden;
    const char *file;
};

#define COUNT_ONE(index) +1 /* NOLINT(bugprone-macro-parentheses) */
static struct {
    struct calls libc;
    struct symbol_copy copy;
} namespaces[EACH_NAMESPACE(COUNT_ONE)];

static struct exports own_exports;
static struct calls own;
static const struct key *first_libcs_keys;
static const struct r_debug_extended *first_namespace;
static __typeof__(calloc) *loaders_calloc;

static const struct calls *heap_of(const void *block, size_t index)
{
    return malloc_owns(block) ? &own : &namespaces[index].libc;
}

static NOINLINE int cancel_in(size_t index, pthread_t thread)
{
    int result = namespaces[index].libc.pthread_cancel(thread);
    reserved_signal_reinstall();
    return result;
}

/* That libc runs none of the first one's exit handlers, nor any destructor. */
static NOINLINE void exit_in(size_t index, int status)
{
    lifecycle_before_abrupt_exit();
    namespaces[index].libc.exit(status);
}

/* A route's address says which libc it stands for. */
/* clang-format off */
#define DEFINE_ROUTES(index)                                                                 \
    static void free_##index(void *block) { heap_of(block, index)->free(block); }            \
    static void *realloc_##index(void *block, size_t size)                                   \
        { return heap_of(block, index)->realloc(block, size); }                              \
    static int cancel_##index(pthread_t thread) { return cancel_in(index, thread); }         \
    static void exit_##index(int status) { exit_in(index, status); }
/* clang-format on */
#define NAME_ROUTES(index) {free_##index, realloc_##index, cancel_##index, exit_##index},
EACH_NAMESPACE(DEFINE_ROUTES)
static const struct calls routes[] = {EACH_NAMESPACE(NAME_ROUTES)};

static struct calls find_calls(const struct exports *exports)
{
    return (struct calls){
        (void *)exports_find(exports, "free"), (void *)exports_find(exports, "realloc"),
        (void *)exports_find(exports, "pthread_cancel"), (void *)exports_find(exports, "exit")};
}

static void redirect(const struct symbol_edit *edit, size_t index)
{
    static const char *const shared_names[] = {"malloc_usable_size", "_exit", "_Exit"};
    const struct calls libc = find_calls(&edit->exports), *route = &routes[index];
    if (libc.free == route->free)
        return;
    namespaces[index].libc = libc;
    symbol_edit_point(edit, "free", libc.free, (uintptr_t)route->free);
    symbol_edit_point(edit, "realloc", libc.realloc, (uintptr_t)route->realloc);
    symbol_edit_point(edit, "pthread_cancel", libc.pthread_cancel,
                      (uintptr_t)route->pthread_cancel);
    symbol_edit_point(edit, "exit", libc.exit, (uintptr_t)route->exit);
    for (size_t i = 0; i < COUNT_OF(shared_names); i++)
        symbol_edit_point(edit, shared_names[i], NULL, exports_find(&own_exports, shared_names[i]));
}

static struct key *keys_of(const struct exports *libc)
{
    return exports_find_variable(libc, "__pthread_keys", PTHREAD_KEYS_MAX * sizeof(struct key));
}

/* That libc then skips hprof's keys, and its threads run their destructors. */
static void share_keys(const struct exports *libc)
{
    struct key *keys = keys_of(libc);
    for (size_t i = 0; keys && first_libcs_keys && i < PTHREAD_KEYS_MAX; i++) {
        struct key key = first_libcs_keys[i];
        if (key.sequence % 2 && !keys[i].sequence &&
            exports_module_at(key.destructor) == exports_module_at(routes))
            keys[i] = key;
    }
}

/* It runs several times for each libc. */
static void prepare_libc(const struct link_map *module, size_t index)
{
    while (module && strcmp(basename(module->l_name), LIBC_SO) != 0)
        module = module->l_next;
    struct symbol_edit edit;
    if (!module || !symbol_edit_begin(&edit, module, &namespaces[index].copy))
        return;
    if (!libc_heap_takes_all())
        redirect(&edit, index);
    share_keys(&edit.exports);
    symbol_edit_end(&edit);
}

static NOINLINE void prepare_loading_namespaces(void)
{
    const struct r_debug_extended *namespace = first_namespace->r_next;
    for (size_t i = 0; namespace && i < COUNT_OF(routes); namespace = namespace->r_next, i++) {
        if (namespace->base.r_state == RT_ADD)
            prepare_libc(namespace->base.r_map, i);
    }
}

/* Only a thread that asks for versions has the loader's lock, which keeps the namespaces still.
 * It must end in a jump, since the leak check knows the loader's blocks by their caller. */
static void *calloc_for_loader(size_t count, size_t size)
{
    if (size == sizeof(struct version))
        prepare_loading_namespaces();
    return loaders_calloc(count, size);
}

static int swap_calloc(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size, (void)context;
    for (int i = 0; module->dlpi_addr == _r_debug.r_ldbase && i < module->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &module->dlpi_phdr[i];
        uintptr_t start = module->dlpi_addr + segment->p_vaddr;
        /* The loader protects the pages up to there. */
        uintptr_t protected_end = align_down(start + segment->p_memsz, os_page_bytes());
        for (uintptr_t at = align_up(start, sizeof at);
             segment->p_type == PT_GNU_RELRO && at < start + segment->p_memsz; at += sizeof at) {
            uintptr_t page = align_down(at, os_page_bytes());
            if (*(uintptr_t *)at != (uintptr_t)loaders_calloc ||
                !os_protect(page, os_page_bytes(), PROT_READ | PROT_WRITE))
                continue;
            *(_Atomic uintptr_t *)at = (uintptr_t)calloc_for_loader;
            if (page < protected_end)
                os_protect(page, os_page_bytes(), PROT_READ);
        }
    }
    return 0;
}

/* Under dl_iterate_phdr's lock, so that a second thread's dlmopen waits for it. */
static int watch_loader_locked(struct dl_phdr_info *unused, size_t size, void *context)
{
    (void)unused, (void)size, (void)context;
    struct exports libc, loader;
    if (first_namespace || !lookup_open_own_before_libc(&own_exports) ||
        !exports_open_module(&libc, lookup_libc_module()) ||
        !exports_open_module(&loader, exports_module_at((void *)_r_debug.r_ldbase)))
        return 1;
    own = find_calls(&own_exports);
    first_libcs_keys = keys_of(&libc);
    loaders_calloc = lookup_first("calloc");
    /* The program may have a copy of that variable, which lacks the link to the next namespace. */
    first_namespace = (void *)exports_find(&loader, "_r_debug");
    if (first_namespace)
        dl_iterate_phdr(swap_calloc, NULL);
    return 1;
}

void namespaces_before_new(void)
{
    static atomic_bool has_one;
    thread_setup_prepare();
    reclaim_thread_make_key();
    libc_heap_expect_blocks();
    dl_iterate_phdr(watch_loader_locked, NULL);
    if (!atomic_exchange(&has_one, true) &&
        (heap_profiler_is_running() || leak_check_is_due_at_exit()))
        message_print("process %d calls dlmopen: a new namespace has a malloc of its own, so the "
                      "heap profile and the leak check miss its blocks",
                      os_process_id());
}
