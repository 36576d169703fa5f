/* Preloaded after the library, it lets helper-thread.c hear of that one's joins too. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>

void before_join(void) __attribute__((weak));

int pthread_join(pthread_t thread, void **result)
{
    if (before_join)
        before_join();
    __typeof__(pthread_join) *next = dlsym(RTLD_NEXT, "pthread_join");
    return next(thread, result);
}
