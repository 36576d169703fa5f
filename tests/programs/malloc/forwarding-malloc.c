/* Has a malloc of its own that passes every call on to libc's, which it looks up by version when
 * first needed. Unless it is built with LATE, two of the functions are needed before any
 * constructor runs. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

#ifdef __x86_64__
#define VERSION "GLIBC_2.2.5"
#else
#define VERSION "GLIBC_2.17"
#endif

#define FORWARD(name, ...)                                              \
    static __typeof__(name) *next;                                      \
    next = next ?: (__typeof__(next))dlvsym(RTLD_NEXT, #name, VERSION); \
    return next(__VA_ARGS__)

void *malloc(size_t bytes)
{
    FORWARD(malloc, bytes);
}

void *calloc(size_t count, size_t bytes)
{
    FORWARD(calloc, count, bytes);
}

void *realloc(void *block, size_t bytes)
{
    FORWARD(realloc, block, bytes);
}

void free(void *block)
{
    FORWARD(free, block);
}

static void *volatile block;

#ifndef LATE
static void allocate_early(void)
{
    block = malloc(100);
    free(block);
    block = NULL;
}

__attribute__((section(".preinit_array"), used)) static void (*const early)(void) = allocate_early;
#endif

int main(void)
{
    block = realloc(block, 100);
    free(block);
    block = calloc(10, 10);
    free(block);
#ifdef LATE
    block = aligned_alloc(64, 128); /* not forwarded, so hprof's */
    free(block);
#endif
}
