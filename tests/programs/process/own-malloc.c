/* Has a malloc of its own, which with PASSES_ON only counts, and loses a block. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static volatile int is_in_main;

#ifdef PASSES_ON
void *malloc(size_t bytes)
{
    static void *(*next)(size_t);
    if (!next)
        next = dlsym(RTLD_NEXT, "malloc");
    return next(bytes);
}
#else
static _Alignas(16) char arena[16 << 20];
static size_t used;

void *malloc(size_t bytes)
{
    used += (bytes + 15) / 16 * 16;
    return arena + used - (bytes + 15) / 16 * 16;
}

void *calloc(size_t count, size_t bytes)
{
    return malloc(count * bytes);
}

void *realloc(void *old, size_t bytes)
{
    return old ? memmove(malloc(bytes), old, bytes) : malloc(bytes);
}

/* Like GCL's, it does not work before main. */
void free(void *block)
{
    if (block && !is_in_main)
        abort();
}
#endif

int main(void)
{
    static void *volatile block;
    is_in_main = 1;
    for (int i = 0; i < 10; i++)
        block = malloc(100);
    return !block;
}
