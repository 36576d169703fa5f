/* A plugin for deep-host.c. It frees the host's blocks and libc's, from its constructor on. */
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

static char *volatile sink;

const char *whose(void)
{
    return "the plugin's";
}

__attribute__((constructor)) static void start(void)
{
    sink = strdup("from libc");
    free(sink);
}

const char *use(void *block)
{
    if (malloc_usable_size(block) < 100)
        abort();
    free(realloc(block, 5000));
    free(reallocarray(strdup("grown"), 2, 500));
    sink = malloc(1234);
    sink = NULL;
    return whose();
}
