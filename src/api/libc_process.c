#include "api/libc_process.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>

static void *look_up(const char *name)
{
    void *next = dlsym(RTLD_NEXT, name);
    /* There is no next where libc comes before this library in the search order. */
    return next ? next : dlsym(RTLD_DEFAULT, name);
}

const struct libc_process *libc_process(void)
{
    static struct libc_process functions;
    static atomic_bool found;
    /* Pairs with the store below. */
    if (atomic_load_explicit(&found, memory_order_acquire))
        return &functions;
    functions = (struct libc_process){
        .execve = look_up("execve"),
        .execvpe = look_up("execvpe"),
        .fexecve = look_up("fexecve"),
        .execveat = look_up("execveat"),
        .posix_spawn = look_up("posix_spawn"),
        .posix_spawnp = look_up("posix_spawnp"),
        .daemon = look_up("daemon"),
        .fclose = look_up("fclose"),
        .exit = look_up("exit"),
        .exit_at_once = look_up("_exit"),
        .on_exit = look_up("on_exit"),
        .register_atfork = look_up("__register_atfork"),
    };
    /* Pairs with the load above. */
    atomic_store_explicit(&found, true, memory_order_release);
    return &functions;
}
