/* libc sets its malloc up at the first call, without a lock, and gives that caller the arena at the
 * break. Threads that a stalled fork turns away may come there together, so it must have been set
 * up before the first thread, as it is without the library. */
#include "host.h"

#include <dlfcn.h>
#include <pthread.h>

static void *(*libc_malloc)(size_t bytes);

static void *allocate(void *unused)
{
    char *old_break = sbrk(0), *block = libc_malloc(100);
    CHECK(block && sbrk(0) == old_break);
    free(block);
    return unused;
}

int main(void)
{
    libc_malloc = dlsym(dlopen("libc.so.6", RTLD_NOW), "__libc_malloc");
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, allocate, NULL) == 0 && pthread_join(thread, NULL) == 0);
    work_ms(10);
    return 0;
}
