/* What namespace-plugin.c offers namespace-host.c. Each function aborts on a wrong result. */
#pragma once

#include <stddef.h>

enum { HANDED_BYTES = 200 };

struct plugin {
    /* One after another, so that each takes over a stack, and each uses a thread-local variable. */
    void (*run_threads)(void);
    /* On the calling thread, which must not have used them yet. */
    void (*use_keys)(void);
    /* Both for blocks of HANDED_BYTES that start with "handed". */
    void (*take)(char *block);
    char *(*give)(void);
    void (*cancel_a_thread)(void);
    void (*quit)(void);
};
