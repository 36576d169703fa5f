/* The functions of malloc_hook_c.h. The allocator's listener is installed only while there is a
 * hook. The lists are lock-free, so any thread and any hook may change them, and a fork is safe. */
#include "base/compiler.h"
#include "malloc/observer.h"
#include "override/gperftools/include/gperftools/malloc_hook_c.h"
#include "override/gperftools/stack_trace.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>

/* The last slot belongs to the Set functions. */
enum { ADDED_HOOKS = 7, SET_SLOT = ADDED_HOOKS, HOOK_SLOTS };

/* Every access is sequentially consistent: a hook sees what its installer wrote, and of two threads
 * in update_listener, one sees the other's change. */
typedef void *_Atomic hook_list[HOOK_SLOTS];

static hook_list new_hooks, delete_hooks;

/* Where this thread entered its hooks, while it is in them. */
static _Thread_local const struct call_site *hooked_site;

static void run_hooks(hook_list hooks, const void *block, size_t size, const struct call_site *site)
{
    const struct call_site *outer_site = hooked_site;
    int saved_errno = errno;
    hooked_site = site;
    for (size_t slot = 0; slot < HOOK_SLOTS; slot++) {
        void *hook = hooks[slot];
        if (hook && hooks == new_hooks)
            ((MallocHook_NewHook)hook)(block, size);
        else if (hook)
            ((MallocHook_DeleteHook)hook)(block);
    }
    hooked_site = outer_site;
    errno = saved_errno;
}

static void on_allocated(const void *block, size_t size)
{
    run_hooks(new_hooks, block, size, &CALL_SITE());
}

static void on_freeing(const void *block)
{
    run_hooks(delete_hooks, block, 0, &CALL_SITE());
}

static bool has_hooks(void)
{
    for (size_t slot = 0; slot < HOOK_SLOTS; slot++) {
        if (new_hooks[slot] || delete_hooks[slot])
            return true;
    }
    return false;
}

static void update_listener(void)
{
    static const struct malloc_listener listener = {on_allocated, on_freeing};
    bool listens;
    do {
        listens = has_hooks();
        malloc_listen(listens ? &listener : NULL);
    } while (listens != has_hooks());
}

static bool replace_first(hook_list hooks, void *old, void *new)
{
    for (size_t slot = 0; slot < ADDED_HOOKS && old != new; slot++) {
        if (atomic_compare_exchange_strong(&hooks[slot], &(void *){old}, new)) {
            update_listener();
            return true;
        }
    }
    return false;
}

static bool add_hook(hook_list hooks, void *hook)
{
    return replace_first(hooks, NULL, hook);
}

static void *set_hook(hook_list hooks, void *hook)
{
    void *old = atomic_exchange(&hooks[SET_SLOT], hook);
    update_listener();
    return old;
}

/* Where hprof is preloaded over gperftools, that library manages hooks of its own through these
 * names, and aborts if they fail. Returns 0 if it is not there. */
static uintptr_t pass_to_gperftools(const char *name, void *hook)
{
    malloc_pause_sampling();
    uintptr_t (*next)(void *) = dlsym(RTLD_NEXT, name);
    if (!next)
        dlerror();
    malloc_resume_sampling();
    return next ? next(hook) : 0;
}

#define DEFINE_HOOK(Kind, hooks)                                                            \
    int MallocHook_Add##Kind(MallocHook_##Kind hook)                                        \
    {                                                                                       \
        return add_hook(hooks, hook);                                                       \
    }                                                                                       \
    int MallocHook_Remove##Kind(MallocHook_##Kind hook)                                     \
    {                                                                                       \
        return replace_first(hooks, hook, NULL) || (int)pass_to_gperftools(__func__, hook); \
    }                                                                                       \
    MallocHook_##Kind MallocHook_Set##Kind(MallocHook_##Kind hook)                          \
    {                                                                                       \
        return set_hook(hooks, hook);                                                       \
    }

DEFINE_HOOK(NewHook, new_hooks)
DEFINE_HOOK(DeleteHook, delete_hooks)

int MallocHook_GetCallerStackTrace(void **pcs, int capacity, int skip)
{
    (void)skip;
    return hooked_site ? stack_trace_from(hooked_site, pcs, capacity, 0) : 0;
}

#define DEFINE_INERT(Result, Verb, Kind)                   \
    Result MallocHook_##Verb##Kind(MallocHook_##Kind hook) \
    {                                                      \
        return (Result)pass_to_gperftools(__func__, hook); \
    }

#define DEFINE_INERT_HOOK(Kind)     \
    DEFINE_INERT(int, Add, Kind)    \
    DEFINE_INERT(int, Remove, Kind) \
    DEFINE_INERT(MallocHook_##Kind, Set, Kind)

DEFINE_INERT_HOOK(PreMmapHook)
DEFINE_INERT_HOOK(MmapHook)
DEFINE_INERT_HOOK(MunmapHook)
DEFINE_INERT_HOOK(MremapHook)
DEFINE_INERT_HOOK(PreSbrkHook)
DEFINE_INERT_HOOK(SbrkHook)
DEFINE_INERT(int, Set, MmapReplacement)
DEFINE_INERT(int, Remove, MmapReplacement)
DEFINE_INERT(int, Set, MunmapReplacement)
DEFINE_INERT(int, Remove, MunmapReplacement)
