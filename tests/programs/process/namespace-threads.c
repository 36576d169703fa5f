/* namespace-threads PLUGIN: a new namespace's libc starts threads, one after another, that use a
 * thread-local variable. Built as a shared object, this file is the plugin. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>

static _Thread_local volatile int uses;

static void *use_variable(void *unused)
{
    uses++;
    return unused;
}

int run_threads(void)
{
    for (int i = 0; i < 3; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, use_variable, NULL) || pthread_join(thread, NULL))
            return 1;
    }
    return 0;
}

int main(int argc, char **argv)
{
    void *plugin = argc == 2 ? dlmopen(LM_ID_NEWLM, argv[1], RTLD_NOW) : NULL;
    __typeof__(run_threads) *run = plugin ? dlsym(plugin, "run_threads") : NULL;
    return run ? run() : 2;
}
