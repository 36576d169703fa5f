/* deep-host NAME lazy|now: opens that plugin with RTLD_DEEPBIND, from its own run path, and hands
 * it a block. Prints whose function the plugin is bound to. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *whose(void)
{
    return "the host's";
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    /* As a foreign function interface does. */
    void (*libcs_free)(void *) = dlsym(dlopen(LIBC_SO, RTLD_NOW), "free");
    libcs_free(strdup(argv[1]));
    void *plugin =
        dlopen(argv[1], (strcmp(argv[2], "lazy") ? RTLD_NOW : RTLD_LAZY) | RTLD_DEEPBIND);
    if (!plugin)
        return puts(dlerror()) >= 0;
    const char *(*use)(void *) = dlsym(plugin, "use");
    return puts(use(malloc(100))) < 0;
}
