/* The life of a process under hprof, from top to bottom. */
#include "malloc/control.h"

#include <pthread.h>

__attribute__((constructor)) static void start(void)
{
    pthread_atfork(malloc_freeze, malloc_thaw, malloc_thaw_in_child);
}
