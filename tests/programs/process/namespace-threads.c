/* namespace-threads PLUGIN [later]: a new namespace's libc starts threads, one after another, that
 * use a thread-local variable, perhaps after the first libc has. With PLUGIN defined, this
 * file is the plugin. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

static _Thread_local void *volatile uses, *volatile kept;

static void *use_variable(void *unused)
{
    uses = unused;
    return unused;
}

int run_threads(void)
{
    for (int i = 0; i < 3; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, use_variable, NULL) || pthread_join(thread, NULL))
            return 1;
    }
    kept = malloc(100); /* no leak, wherever the loader has put the variable */
    return 0;
}

#ifndef PLUGIN
static int run_in(void *plugin)
{
    __typeof__(run_threads) *run = plugin ? dlsym(plugin, "run_threads") : NULL;
    return run ? run() : 2;
}

int main(int argc, char **argv)
{
    if (argc < 2 || (argc > 2 && run_in(dlopen(argv[1], RTLD_NOW))))
        return 2;
    return run_in(dlmopen(LM_ID_NEWLM, argv[1], RTLD_NOW));
}
#endif
