/* A library whose thread-local data is too big for static TLS. */
#include "../leaks/case.h"

static __thread void *volatile in_tls[8192];
static void *volatile in_data;

void keep_in_tls(size_t size)
{
    in_tls[100] = malloc(size);
}

void keep_in_data(size_t size)
{
    in_data = malloc(size);
}
