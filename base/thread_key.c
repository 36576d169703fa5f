#include "base/thread_key.h"

#include <link.h>

/* Half of those whose values glibc stores without allocating. */
enum { AUDITORS_KEYS = 16 };

/* The libc of an LD_AUDIT module has given out low numbers before hprof starts. The loader raises
 * that version when it makes a namespace. */
bool thread_key_create(pthread_key_t *key, void (*destructor)(void *value))
{
    static _Atomic pthread_key_t last_skipped;
    for (pthread_key_t skipped; _r_debug.r_version > 1 && last_skipped < AUDITORS_KEYS - 1 &&
                                pthread_key_create(&skipped, NULL) == 0;)
        last_skipped = skipped;
    return pthread_key_create(key, destructor) == 0;
}
