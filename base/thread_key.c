#include "base/thread_key.h"

#include <link.h>

/* glibc stores the values of 32 keys without allocating, and hprof has three. */
enum { FIRST_HIGH_KEY = 32 - 3 };

/* The libc of an LD_AUDIT module has given out low numbers before hprof starts. The loader raises
 * that version when it makes a namespace. */
bool thread_key_create(pthread_key_t *key, void (*destructor)(void *value))
{
    pthread_key_t skipped[FIRST_HIGH_KEY];
    size_t count = 0;
    int error;
    while (!(error = pthread_key_create(key, destructor)) && _r_debug.r_version > 1 &&
           *key < FIRST_HIGH_KEY && count < FIRST_HIGH_KEY)
        skipped[count++] = *key;
    while (count)
        pthread_key_delete(skipped[--count]);
    return !error;
}
