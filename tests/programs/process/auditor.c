/* An LD_AUDIT module that aborts if one of its pthread keys has a value that it did not set. */
#define _GNU_SOURCE
#include <link.h>
#include <pthread.h>
#include <stdlib.h>

enum { KEYS = 8 };

static pthread_key_t keys[KEYS];

unsigned la_version(unsigned version)
{
    for (int i = 0; i < KEYS; i++)
        pthread_key_create(&keys[i], NULL);
    return version;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): link.h declares it so */
void la_activity(uintptr_t *cookie, unsigned flag)
{
    (void)cookie, (void)flag;
    for (int i = 0; i < KEYS; i++) {
        if (pthread_getspecific(keys[i]))
            abort();
    }
}
