/* A plugin for deep-host.c. It frees the host's blocks and libc's, from its constructor on,
 * waits, and starts a thread. */
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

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

static void *work_and_lose(void *unused)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;) {
    }
    sink = malloc(1234);
    sink = NULL;
    return unused;
}

const char *use(void *block)
{
    if (malloc_usable_size(block) < 100 || poll(NULL, 0, 100) != 0)
        abort();
    free(realloc(block, 5000));
    free(reallocarray(strdup("grown"), 2, 500));
    pthread_t thread;
    if (pthread_create(&thread, NULL, work_and_lose, NULL) != 0 || pthread_join(thread, NULL) != 0)
        abort();
    return whose();
}
